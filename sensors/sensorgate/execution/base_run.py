"""Running a sensor on a copy of the base, for `new_only`.

The danger is a copy that still reaches the working tree's code: a new defect would show on both
sides, and pass for an old one. So every known way there is turned toward the copy.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from sensorgate.basics import paths
from sensorgate.execution import tools
from sensorgate.execution.job_context import JobContext
from sensorgate.execution.round_context import RoundContext
from sensorgate.model.jobs import Job, SensorPlan
from sensorgate.workspace.copy import copy_tree
from sensorgate.workspace.tree import Tree

# Ignored folders of these names were built from the working tree.
_BUILD_OUTPUT = frozenset("build dist out lib esm cjs target .next .nuxt .output .svelte-kit".split())


def call_at_base(round_context: RoundContext, plan: SensorPlan, job: Job) -> JobContext:
    tree = round_context.once("base tree", lambda: _base_tree(round_context))
    working = re.compile(rf"{re.escape(str(round_context.tree.root))}(?=/|:|$)")

    def moved(text: str) -> str:
        return working.sub(lambda _: str(tree.root), text)

    context = JobContext(
        round_context, plan, job, tree, replace(plan.sensor, command=tuple(map(moved, plan.sensor.command)))
    )
    context.env = {name: moved(value) for name, value in context.env.items()}
    editable = [moved(folder) for folder in dict.fromkeys(_editable_installs(context, round_context.tree.root))]
    if editable:
        context.env["PYTHONPATH"] = os.pathsep.join(filter(None, (context.env.get("PYTHONPATH"), *editable)))
    return context


def _base_tree(round_context: RoundContext) -> Tree:
    tree, destination = round_context.tree, round_context.scratch.tree("base")
    base = tree.state.of_base()
    assert base is not None, "a job is planned for the base only where there is one"
    # Both sides run the same scripts, each from inside the tree that it is to look at.
    named = {sensor.script for sensor in round_context.request.stage.sensors if sensor.script and sensor.new_only}
    scripts = {script: round_context.script(script).read_bytes() for script in named}
    copy_tree(tree, destination, base.files, scripts, without=_BUILD_OUTPUT)
    return Tree(destination.resolve(), base, lambda _: iter(()))


def _editable_installs(context: JobContext, root: Path) -> Iterator[str]:
    """The folders of the working tree that Python environments within the sensor's reach import from."""
    near = (
        root / folder / name for folder in paths.self_and_ancestors(context.job.folder) for name in (".venv", "venv")
    )
    programs = (context.tool(name) for name in (*context.sensor.command[:1], "python3"))
    prefixes = (*near, *(Path(program).parent.parent for program in programs if program))
    mention = re.compile(rf"""{re.escape(str(root))}(?:/[^'"\n]*)?(?=['"\n]|$)""")
    for packages in (folder for prefix in prefixes for folder in tools.site_packages(prefix)):
        for file in packages.glob("*.pth"):
            yield from mention.findall(os.fsdecode(file.read_bytes()))
        # An import hook names the packages themselves, and not the folders that hold them.
        for file in packages.glob("_*editable*.py"):
            yield from map(os.path.dirname, mention.findall(os.fsdecode(file.read_bytes())))
