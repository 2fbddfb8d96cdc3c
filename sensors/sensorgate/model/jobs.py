"""What passes between the steps: a sensor's plan on the way out, its outcome on the way back."""

from collections.abc import Callable
from typing import Literal

from msgspec.structs import replace

from sensorgate.basics.serialization import Value
from sensorgate.model.ledger import LedgerFinding
from sensorgate.model.sensor_run import Proof
from sensorgate.model.verdict import RAW_OUTPUT_RULE, TestId, Verdict
from sensorgate.policy.types import Sensor


class JobResult(Value, frozen=True, kw_only=True):
    """The verdict on one job, with what the engine saw of how it was reached."""

    verdict: Verdict
    command: tuple[str, ...] = ()
    exit_codes: tuple[int, ...] = ()
    tool_version: str | None = None
    proof: tuple[Proof, ...] = ()
    sketches: dict[str, tuple[int, ...]] = {}
    """A `likeness.sketch` of each file with findings, by which a later round knows it under a new name."""
    anchors: tuple[tuple[int, int], ...] = ()
    """Under `new_only`, for each finding: checksums of its line, and of that line with its neighbours."""


class Job(Value, frozen=True, kw_only=True):
    """One call of a sensor."""

    index: int
    folder: str
    files: tuple[str, ...]
    """Workspace-relative."""
    why: str = ""
    tests: tuple[TestId, ...] | None = None
    """For a test runner: run these, and as few others as the tool allows. None for all that the project would run."""
    key: str | None = None
    """Where its verdict is cached, if it may be."""
    tree_key: str | None = None
    """Where it is cached instead if the tool read further than its project."""
    file_keys: tuple[str, ...] = ()
    """One for each file, where each file's verdict stands alone."""
    reused: JobResult | None = None
    """The cached answer."""
    at_base: tuple["Job", ...] | None = None
    """Under `new_only`: the same work on the base's tree. None if there is no base."""

    @property
    def answered(self) -> bool:
        """Whether the cache has all that this job would have to run for."""
        if self.reused is None:
            return False
        return not comparable(self.reused.verdict) or all(job.reused for job in self.at_base or ())


def comparable(verdict: Verdict) -> bool:
    """Whether it has findings that the base could be shown to have had. A tail of output is not one."""
    return any(finding.rule != RAW_OUTPUT_RULE for finding in verdict.findings)


class SensorPlan(Value, frozen=True, kw_only=True):
    schema_version: Literal[1] = 1
    sensor: Sensor
    jobs: tuple[Job, ...]
    matched: int
    skipped: dict[str, str] = {}
    unreadable: dict[str, str] = {}
    earlier: tuple[LedgerFinding, ...] = ()
    """For a sensor that reads `{context}` or reviews: its findings so far, with this round's claims."""
    reviewed_before: bool = False
    gone: tuple[str, ...] = ()
    """Files that have findings in the ledger and no longer exist."""
    renames: dict[str, str] = {}
    """Under `new_only`: from a file's name now to its name at the base."""
    whole_change: bool = True
    """False when the caller listed the files, so that a file's absence from the jobs says nothing."""

    @property
    def to_run(self) -> tuple[Job, ...]:
        return tuple(job for job in self.jobs if not job.answered)

    def shards(self, count: int) -> list["SensorPlan"]:
        """At most `count` plans that share out the jobs to run. Their outcomes are recorded together."""
        jobs = self.to_run
        return [
            replace(self, jobs=jobs[start::count], skipped={}, unreadable={}, gone=())
            for start in range(min(count, len(jobs)))
        ]


class ShardResult(Value, frozen=True, kw_only=True):
    """What came of running a plan, or one shard of it."""

    schema_version: Literal[1] = 1
    checks: dict[int, JobResult] = {}
    """By job index, the jobs on the base's tree included."""
    duration_ms: int = 0
    modified: tuple[str, ...] = ()
    """Tracked or changed files that differed once the sensors had run."""
    notices: tuple[str, ...] = ()
    lost: Verdict | None = None
    """The verdict for jobs that have no check, such as those of a shard that died."""


class Event(Value, frozen=True, kw_only=True):
    """One line of a round's log."""

    schema_version: Literal[1] = 1
    timestamp: str
    event: str
    """`round-opened`, `sensor-started`, `job-finished`, `sensor-finished`, `warning` or `round-closed`."""
    sensor_id: str | None = None
    message: str = ""
    done: int | None = None
    total: int | None = None


Listener = Callable[[Event], None]
