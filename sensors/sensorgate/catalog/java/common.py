"""What the guard needs to know of Maven and Gradle alike."""

from collections.abc import Callable, Iterator

from sensorgate.basics import paths
from sensorgate.catalog import TestRunner
from sensorgate.catalog.context import JobContext
from sensorgate.catalog.java import TEST_FILES
from sensorgate.catalog.support.compiled_tests import source_text


def runner(build_files: tuple[str, ...], test_settings: Callable[[str], list[str]]) -> TestRunner:
    """A build file counts as a check only if the change edits its `test_settings`, which say what tests run.

    Otherwise the crossed runs would compile the change's code without the dependencies that it adds.
    """

    def reconfigured(context: JobContext) -> Iterator[str]:
        state = context.tree.state
        edited = [path for path in paths.matching(build_files, state.base or ()) if path in state.files]
        for path, before in context.tree.read_base(edited):
            if test_settings(before.decode(errors="replace")) != test_settings(source_text(context, path)):
                yield path

    return TestRunner(
        test_files=TEST_FILES,
        support_files=("**/src/{test,testFixtures}/**",),
        named_support=reconfigured,
        missing_name=r"cannot find symbol|package \S+ does not exist|[Uu]nresolved reference|NoClassDefFoundError",
    )
