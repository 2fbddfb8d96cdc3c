"""Making what a job printed fit to store: no secrets, and no paths that differ from run to run."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from sensorgate.basics import text
from sensorgate.execution import environment

if TYPE_CHECKING:
    from sensorgate.execution.running_job import RunningJob

Scrub = Callable[[str], str]


def stage_secrets(context: "RunningJob") -> list[str]:
    """Those of the whole stage, since one sensor may come upon what another wrote."""
    sensors = (context.plan.sensor, *context.round.request.stage.sensors)
    return context.round.once(("secrets", sensors[0].id), lambda: environment.secrets(sensors, context.round.environ))


def scrubber(context: "RunningJob") -> Scrub:
    secrets = stage_secrets(context)
    # Paths that differ from run to run would make one failure look like many.
    places = [f"{context.folder}/"] if context.has_folder else []
    # A copy of the base reaches installed packages in the workspace itself.
    roots = (context.tree.root, context.round.scratch.folder / "trees/trusted", context.round.tree.root)
    places += (f"{root}/" for root in roots)

    def scrub(words: str) -> str:
        for place in places:
            words = words.replace(place, "")
        return text.mask(words, secrets)

    return scrub
