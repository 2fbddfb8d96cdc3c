"""Reading `[setup.NAME]` tables, and giving each sensor the steps that it needs."""

import re
from collections.abc import Mapping
from graphlib import TopologicalSorter
from typing import Any

from msgspec.structs import replace

from sensorgate.basics.errors import UsageError
from sensorgate.basics.names import checked, unknown
from sensorgate.policy import command, fields
from sensorgate.policy.fields import as_tuple, at, refuse_circles
from sensorgate.policy.schema import SetupTable
from sensorgate.policy.types import Mode, Scope, Sensor

_FOR_SENSORS = re.compile(r"\{(?:files?|script|report|proof|context)\}")


def attach(sensors: Mapping[str, Sensor], written: Mapping[str, Any]) -> dict[str, Sensor]:
    """The sensors, with the set-up steps among their `needs` moved to `setup`."""
    steps = {}
    for name, raw in written.items():
        with at(f"[setup.{name}]"):
            if name in sensors:
                raise UsageError("a sensor has this name too")
            steps[name] = _step(checked("set-up step", name), fields.read(raw, SetupTable))
    for table, owners, known in (("setup", steps, steps), ("sensors", sensors, {**steps, **sensors})):
        for name, owner in owners.items():
            if missing := [needed for needed in owner.needs if needed not in known]:
                raise UsageError(f"[{table}.{name}]: needs: {unknown('name', missing[0], known)}")
    graph = {name: owner.needs for name, owner in {**steps, **sensors}.items()}
    refuse_circles("needs", graph)

    order = [name for name in TopologicalSorter(graph).static_order() if name in steps]
    needed_by_all = steps.keys() - {needed for needs in graph.values() for needed in needs}

    def with_steps(sensor: Sensor) -> Sensor:
        wanted = {*needed_by_all, *sensor.needs}
        for name in reversed(order):
            if name in wanted:
                wanted.update(steps[name].needs)
        return replace(
            sensor,
            needs=tuple(name for name in sensor.needs if name in sensors),
            setup=tuple(steps[name] for name in order if name in wanted),
        )

    return {name: with_steps(sensor) for name, sensor in sensors.items()}


def _step(name: str, table: SetupTable) -> Sensor:
    """A step runs as a sensor with an exit-code verdict does, and has no row."""
    with at("command"):
        argv = command.parse(table.command)
        if stray := _FOR_SENSORS.search(" ".join(argv)):
            raise UsageError(f"a set-up step takes {{root}} and {{stage}}, not {stray[0]}")
    return Sensor(
        id=name,
        scope=Scope.WORKSPACE,
        command=argv,
        inputs=fields.globs("inputs", table.inputs),
        verdict=Mode.EXIT_CODE,
        timeout=table.timeout,
        env=table.env,
        pass_env=as_tuple(table.pass_env),
        needs=as_tuple(table.needs),
    )
