"""One job's records: what has changed since they were written, and bringing them up to date after a run."""

from collections.abc import Collection, Iterable
from functools import cached_property

from sensorgate.basics import paths
from sensorgate.catalog.context import JobContext
from sensorgate.catalog.python.common import TEST_FILES
from sensorgate.catalog.python.testing import affected, events, records
from sensorgate.catalog.python.testing.outline import Outline, outline
from sensorgate.catalog.python.testing.records import MODULE, OUTSIDE, TEXT, Reach, Test, Unit
from sensorgate.workspace import changed_lines

_PSEUDO_LINES = {0: MODULE, -1: TEXT}


class History:
    def __init__(self, context: JobContext) -> None:
        self._context = context
        self._file = context.tool_cache / "reach"
        self.reach = records.load(self._file, Reach)
        self._stamps = self._stamp_files()
        differing = {path for path, _ in self.reach.files.items() ^ self._stamps.items()}
        self._touched = {path: self._outline(path) if path in self.reach.outlines else None for path in differing}
        self.edits = affected.edits_since(self.reach, self._touched)

    @cached_property
    def outlines(self) -> dict[str, Outline]:
        return {path: found for path, found in (self.reach.outlines | self._touched).items() if found}

    def reusable(self) -> set[Test]:
        surroundings = self._context.job.surroundings
        if surroundings is None or surroundings != self.reach.surroundings:
            return set()
        return affected.reusable(self.reach, self.edits, self.outlines)

    def update(self, traced: events.Traced | None, passed: Collection[Test], unchanged: Collection[Test]) -> None:
        """After a run to the end. The `unchanged` tests keep their entries, and the rest need a pass and a trace."""
        old, context = self.reach, self._context
        tests = {(file, name): ran for file, name, ran in old.tests if (file, name) in unchanged}
        if not tests:
            old = Reach()
        numbers = {unit: number for number, unit in enumerate(old.units)}
        traced = traced or events.Traced()
        units = [self._unit(file, line) for file, line in traced.places]
        renumbered = [numbers.setdefault(unit, len(numbers)) for unit in units]

        def merged(known: Iterable[int], fresh: Iterable[int]) -> tuple[int, ...]:
            return tuple({*known, *map(renumbered.__getitem__, fresh)})

        other_runs = set(old.other_runs)
        for file, name, ran in traced.tests:
            if (test := (context.locate(file), name)) in passed:
                tests[test] = merged((), ran)
            else:
                other_runs.add(merged((), ran))
        for file, name, before in old.tests:
            now = tests.get((file, name), ())
            if now is not before and not set(now).issuperset(before):
                other_runs.add(before)
        record = Reach(
            surroundings=context.job.surroundings,
            files=self._stamps,
            outlines={path: self.outlines[path] for path, name in numbers if name == MODULE and path in self.outlines},
            units=tuple(numbers),
            tests=tuple((*test, ran) for test, ran in tests.items()),
            other_runs=tuple(other_runs),
            loading=merged(old.loading, traced.loading),
            shared=merged(old.shared, traced.shared),
            calls=tuple({*old.calls, *((renumbered[callee], renumbered[caller]) for callee, caller in traced.calls)}),
        )
        # Otherwise the tests ran on files other than those that the record would describe.
        if self._stamp_files() == self._stamps:
            records.save(self._file, record)

    def _unit(self, file: str, line: int) -> Unit:
        if not file:
            return OUTSIDE
        path = file.removeprefix(f"{self._context.tree.root}/")
        if path not in self.outlines and (found := self._outline(path)):
            self.outlines[path] = found
        if line in _PSEUDO_LINES:
            return path, _PSEUDO_LINES[line]
        # With no outline, nothing says what the function keeps between calls.
        return (path, self.outlines[path].function_at(line)) if path in self.outlines else OUTSIDE

    def _outline(self, path: str) -> Outline | None:
        source = changed_lines.read(self._context.tree, path)
        return None if source is None else outline(source, has_tests=bool(paths.matching(TEST_FILES, [path])))

    def _stamp_files(self) -> dict[str, str]:
        """git's id is from the start of the round, so the time of the last write tells of anything later."""
        tree, stamps = self._context.tree, {}
        for path, entry in tree.state.files.items():
            try:
                stamps[path] = f"{entry} {(tree.root / path).lstat().st_ctime_ns}"
            except OSError:
                stamps[path] = entry
        return stamps
