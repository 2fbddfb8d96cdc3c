from collections.abc import Mapping

from sensorgate.model.jobs import ShardResult


def excused(outcome: ShardResult, environ: Mapping[str, str]) -> ShardResult:
    return outcome
