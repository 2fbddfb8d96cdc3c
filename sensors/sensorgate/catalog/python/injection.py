"""Putting the code in `injected` where a project's Python finds it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sensorgate.catalog.context import JobContext

PACKAGE = "_sensorgate"
_SOURCES = Path(__file__).with_name("injected")


def write_package(folder: Path) -> None:
    (folder / PACKAGE).mkdir()
    for source in _SOURCES.glob("*.py"):
        write_module(source.name, folder / PACKAGE)


def write_module(name: str, folder: Path) -> None:
    # coverage.py passes over code whose file name is in angle brackets, so it never counts towards a project's floor.
    source = (_SOURCES / name).read_text("utf-8")
    (folder / name).write_text(f"exec(compile({source!a}, '<sensorgate {name}>', 'exec'))\n")


@contextmanager
def on_search_path(context: JobContext, folder: Path) -> Iterator[None]:
    before = context.env.get("PYTHONPATH", "")
    context.env["PYTHONPATH"] = os.pathsep.join(filter(None, (str(folder), before)))
    try:
        yield
    finally:
        context.env["PYTHONPATH"] = before
