"""How many runners each sensor gets, inside Step Functions' limits."""

from collections.abc import Sequence

from sensorgate.model.jobs import SensorPlan

AT_ONCE = 40
MOST_SHARDS = 400
"""With every retry used, this many shards and the most sensors stay inside an execution's 25,000 events."""

# Four jobs on two cores fit Lambda's 15 minutes even if each runs to the default timeout.
_JOBS_PER_SHARD = 4
# A process for one file is quick, and every shard pays for a copy of the tree.
_FILES_PER_SHARD = 250


def shard_counts(plans: Sequence[SensorPlan]) -> list[int]:
    sizes = (_FILES_PER_SHARD if plan.sensor.uses("{file}") else _JOBS_PER_SHARD for plan in plans)
    wanted = [min(-(-len(plan.to_run) // size), AT_ONCE) for plan, size in zip(plans, sizes, strict=True)]
    return share(wanted, MOST_SHARDS)


def widths(counts: Sequence[int]) -> list[int]:
    """How many of each sensor's shards run at once, so that the round never has more than `AT_ONCE`."""
    return [max(width, 1) for width in share(counts, AT_ONCE)]


def share(wanted: Sequence[int], total: int) -> list[int]:
    """One for each that wants any, and the rest of the total in proportion."""
    if sum(wanted) <= total:
        return list(wanted)
    firsts = sum(want > 0 for want in wanted)
    spare, further = max(total - firsts, 0), max(sum(wanted) - firsts, 1)
    return [want and 1 + (want - 1) * spare // further for want in wanted]
