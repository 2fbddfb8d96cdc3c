"""Running a sensor on a copy of the base, for `new_only`.

The danger is a copy that still reaches the working tree's code: a new defect would show on both
sides, and pass for an old one. So every known way there is turned toward the copy.
"""

import re

from msgspec.structs import replace

from sensorgate.catalog import ECOSYSTEMS
from sensorgate.execution.copy import copy_tree
from sensorgate.execution.round_context import RoundContext
from sensorgate.execution.running_job import RunningJob
from sensorgate.model.jobs import Job, SensorPlan
from sensorgate.workspace.tree import Tree


def call_at_base(round_context: RoundContext, plan: SensorPlan, job: Job) -> RunningJob:
    tree = round_context.once("base tree", lambda: _base_tree(round_context))
    working = re.compile(rf"{re.escape(str(round_context.tree.root))}(?=/|:|$)")

    def moved(text: str) -> str:
        return working.sub(lambda _: str(tree.root), text)

    context = RunningJob(
        round_context, plan, job, tree, replace(plan.sensor, command=tuple(map(moved, plan.sensor.command)))
    )
    context.env = {name: moved(value) for name, value in context.env.items()}
    return context


def _base_tree(round_context: RoundContext) -> Tree:
    tree, destination = round_context.tree, round_context.scratch.tree("base")
    base = tree.state.of_base()
    assert base is not None, "a job is planned for the base only where there is one"
    # Both sides run the same scripts, each from inside the tree that it is to look at.
    named = {sensor.script for sensor in round_context.request.stage.sensors if sensor.script and sensor.new_only}
    scripts = {script: round_context.script(script).read_bytes() for script in named}
    copy_tree(tree, destination, base.files, scripts, without=ECOSYSTEMS.build_output)
    return Tree(destination.resolve(), base, lambda _: iter(()))
