"""Vite bundles a config in `node_modules/.vite-temp`, and leaves the folder behind."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock

_bundling: Counter[Path] = Counter()
_bundling_lock = Lock()


@contextmanager
def tidying(home: Path) -> Iterator[None]:
    """Remove that folder if it is empty, once no job of the round is using it."""
    modules = next((p / "node_modules" for p in (home, *home.parents) if (p / "node_modules").is_dir()), home)
    folder = modules / ".vite-temp"
    with _bundling_lock:
        _bundling[folder] += 1
    try:
        yield
    finally:
        with _bundling_lock, suppress(OSError):  # It is absent, or another process is using it.
            _bundling[folder] -= 1
            if not _bundling[folder]:
                del _bundling[folder]
                folder.rmdir()
