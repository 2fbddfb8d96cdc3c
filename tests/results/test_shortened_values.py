"""`new_only` and values that a tool shortened, so that what varies in them could not be masked."""

import pytest

from sensorgate.results.drift import drifting


@pytest.mark.parametrize(
    ("then", "now", "same"),
    [
        ("/tmp/pytest-...t-333/test_b0", "/tmp/pytest-...t-334/test_b0", True),
        ("b7afdc0f-62b...-7aafe6102f58", "0c1d22aa-fed...-99e0b1c4d7a3", True),
        ("/tmp/pytest-...t-333/one.txt", "/tmp/pytest-...t-334/two.txt", False),
        ("the total is...dollars 12.50", "the total is...dollars 99.50", False),
    ],
)
def test_only_a_random_id_or_a_temporary_folder_s_number_may_differ(then, now, same):
    assert (drifting(f"assert '{then}' == 'x'") == drifting(f"assert '{now}' == 'x'")) is same
