"""A format at its third version, read from each earlier one and refused from a later one."""

import json
from typing import Literal

import pytest

from sensorgate.basics.errors import EngineError
from sensorgate.basics.serialization import Value, from_json, unpack
from sensorgate.basics.versions import upgrades


class Timed(Value, frozen=True, kw_only=True):
    schema_version: Literal[3] = 3
    milliseconds: int


class Holder(Value, frozen=True, kw_only=True):
    schema_version: Literal[1] = 1
    one: Timed | None
    many: dict[str, tuple[Timed, ...]]


@upgrades(Timed, from_version=1)
def _in_seconds(fields):
    return {"seconds": fields["minutes"] * 60}


@upgrades(Timed, from_version=2)
def _in_milliseconds(fields):
    return {"milliseconds": fields["seconds"] * 1000}


def held(timed):
    return json.dumps({"schemaVersion": 1, "one": timed, "many": {"k": [timed]}}).encode()


@pytest.mark.parametrize("read", [from_json, unpack])
class TestReading:
    @pytest.mark.parametrize("stored", [(1, "minutes", 1), (2, "seconds", 60), (3, "milliseconds", 60_000)])
    def test_every_earlier_version_reads_as_the_current_one_wherever_it_lies(self, read, stored):
        version, field, amount = stored
        current = Timed(milliseconds=60_000)
        assert read(held({"schemaVersion": version, field: amount}), Holder) == Holder(
            one=current, many={"k": (current,)}
        )

    def test_a_later_version_is_refused_whatever_its_shape(self, read):
        with pytest.raises(EngineError, match="written by a newer sensorgate"):
            read(held({"milliseconds": "soon", "schemaVersion": 4}), Holder)

    @pytest.mark.parametrize("stored", [{"schemaVersion": 0}, {"schemaVersion": "1"}, {"schemaVersion": 1}, []])
    def test_anything_else_is_corrupt(self, read, stored):
        with pytest.raises(EngineError, match="is corrupt"):
            read(held(stored), Holder)
