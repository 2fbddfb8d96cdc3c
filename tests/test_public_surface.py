"""What was released stays: commands, flags, exit codes, JSON fields, routes, schemas and the Python API."""

from support import surface
from support.kit import PROJECT


def test_nothing_that_was_released_is_removed_or_renamed(tmp_path):
    released = {fact for file in PROJECT.glob("tests/fixtures/surface/*.txt") for fact in file.read_text().splitlines()}
    assert "command run --execution: takes a value" in released
    assert sorted(released.difference(surface.facts(tmp_path.resolve()))) == []
