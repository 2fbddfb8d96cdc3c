"""The part of a key that depends on this machine."""

import logging
import os
from collections.abc import Mapping

from sensorgate.basics.serialization import digest
from sensorgate.cache.disk import Disk, UnseenError
from sensorgate.cache.own_output import OwnOutput
from sensorgate.cache.surroundings import Surroundings
from sensorgate.model.jobs import Event
from sensorgate.policy.types import Sensor
from sensorgate.system import state
from sensorgate.workspace.tree import Tree

_logger = logging.getLogger(__name__)


class LocalToolchain:
    """The `Toolchain` of one round. Where anything cannot be seen it gives no identity, and nothing is cached."""

    def __init__(self, tree: Tree, environ: Mapping[str, str] = os.environ) -> None:
        self._disk = Disk(tree)
        self._environ = environ
        self._surroundings: dict[str, Surroundings] = {}
        self._outputs: dict[str, OwnOutput] = {}
        self._identities: dict[str, dict[str, str | None]] = {}
        """By sensor and folder. The change and the base ask for the same ones."""

    def __call__(self, sensor: Sensor, folder: str) -> str | None:
        if sensor.id not in self._surroundings or self._surroundings[sensor.id].sensor != sensor:
            self._surroundings[sensor.id] = Surroundings(sensor, self._disk, self._environ)
            record = state.home() / "tool-caches" / f"output-{digest(self._disk.root, sensor)[:32]}"
            self._outputs[sensor.id] = OwnOutput(record)
            self._identities[sensor.id] = {}
        known = self._identities[sensor.id]
        if folder not in known:
            known[folder] = self._identity(sensor, folder)
        return known[folder]

    def _identity(self, sensor: Sensor, folder: str) -> str | None:
        try:
            met = self._surroundings[sensor.id].of(folder)
            files = self._outputs[sensor.id].discounted(folder, {place: self._disk.stamp(place) for place in met.files})
        except (UnseenError, OSError) as error:
            _logger.info("%s is not cached: %s", sensor.id, error)
            return None
        return digest(sorted(met.facts), files) if met.facts or files else "nothing"

    def observe(self, event: Event) -> None:
        """Hear of the round's events as they happen, to know when each sensor ran."""
        if output := self._outputs.get(event.sensor_id or ""):
            if event.event == "sensor-started":
                output.run_started()
            elif event.event == "sensor-finished":
                output.run_finished()
