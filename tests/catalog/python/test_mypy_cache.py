import os

import pytest

from sensorgate.catalog.python.mypy.cache import opened


@pytest.fixture
def source(tmp_path):
    file = tmp_path / "a.py"
    (tmp_path / "kept").mkdir()
    save(file, "one")
    return file


def save(file, content):
    """Write with a fixed mtime, and return once the file system's clock has moved on."""
    file.write_text(content)
    os.utime(file, (1_000, 1_000))
    clock = file.with_name("clock")
    clock.touch()
    while clock.stat().st_ctime_ns <= file.stat().st_ctime_ns:
        clock.touch()


def was_warm(source, meanwhile=lambda: None, finish=True):
    with opened(source.with_name("kept"), source.parent) as cache:
        warm = cache.folder.exists()
        cache.folder.mkdir(exist_ok=True)
        meanwhile()
        if finish:
            cache.note({str(source)})
    return warm


def test_cache_survives_edits_that_mypy_can_see(source):
    assert [was_warm(source), was_warm(source)] == [False, True]
    save(source, "longer")
    assert was_warm(source)


def test_cache_is_dropped_when_a_file_looks_like_any_earlier_version(source):
    was_warm(source)
    save(source, "longer")
    was_warm(source)
    save(source, "two")
    assert not was_warm(source)


def test_cache_is_dropped_after_an_edit_during_the_run(source):
    was_warm(source, meanwhile=lambda: save(source, "two"))
    assert not was_warm(source)


def test_cache_is_dropped_after_a_run_that_was_cut_short(source):
    was_warm(source)
    was_warm(source, finish=False)
    assert not was_warm(source)


def test_concurrent_round_gets_a_cache_of_its_own(source):
    kept = source.with_name("kept")
    with opened(kept, source.parent) as first, opened(kept, source.parent) as second:
        assert first.folder != second.folder
