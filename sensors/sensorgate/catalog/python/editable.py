"""Editable installs name the working tree. A job on a copy must import from the copy instead."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from sensorgate.basics import paths
from sensorgate.catalog.context import JobContext
from sensorgate.catalog.python import site_packages


def redirect(context: JobContext) -> None:
    root = context.working_root
    folders = dict.fromkeys(_editable_installs(context, root))
    moved = [
        str(context.tree.root / Path(folder).relative_to(root))
        for folder in folders
        if Path(folder).is_relative_to(root)
    ]
    if moved:
        context.env["PYTHONPATH"] = os.pathsep.join(filter(None, (context.env.get("PYTHONPATH"), *moved)))


def _editable_installs(context: JobContext, root: Path) -> Iterator[str]:
    """The folders of the working tree that Python environments within the sensor's reach import from."""
    near = (
        root / folder / name for folder in paths.self_and_ancestors(context.job.folder) for name in (".venv", "venv")
    )
    programs = (context.tool(name) for name in (*context.sensor.command[:1], "python3"))
    prefixes = (*near, *(Path(program).parent.parent for program in programs if program))
    mention = re.compile(rf"""{re.escape(str(root))}(?:/[^'"\n]*)?(?=['"\n]|$)""")
    for packages in (folder for prefix in prefixes for folder in site_packages(prefix)):
        for file in packages.glob("*.pth"):
            yield from mention.findall(os.fsdecode(file.read_bytes()))
        # An import hook names the packages themselves, and not the folders that hold them.
        for file in packages.glob("_*editable*.py"):
            yield from map(os.path.dirname, mention.findall(os.fsdecode(file.read_bytes())))
