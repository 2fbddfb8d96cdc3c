"""What Maven and Gradle share in their declarations."""

from sensorgate.catalog import TestRunner
from sensorgate.catalog.java import TEST_FILES

RUNNER = TestRunner(
    test_files=TEST_FILES,
    support_files=("**/src/{test,testFixtures}/**",),
    missing_name=r"cannot find symbol|package \S+ does not exist|[Uu]nresolved reference|NoClassDefFoundError",
)
