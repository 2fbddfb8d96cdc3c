"""The verdict cache. Plan reads it and Record writes it, so the code under test never can."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from sensorgate.basics.errors import EngineError
from sensorgate.basics.serialization import pack, unpack
from sensorgate.cache.keys import Keys, Toolchain, declared_reads, entries
from sensorgate.catalog import CATALOG
from sensorgate.model import scope
from sensorgate.model.jobs import Job, JobResult, SensorPlan, ShardResult
from sensorgate.model.tree_state import Request, TreeState
from sensorgate.policy.preset import Reads
from sensorgate.policy.types import Sensor
from sensorgate.store.protocol import Store


def reads(sensor: Sensor) -> Reads:
    if not sensor.cache or sensor.reviews or sensor.uses("{context}") or sensor.uses("{proof}"):
        return Reads.UNCACHEABLE
    return CATALOG[sensor.use].reads if sensor.use else declared_reads(sensor)


def configs(sensor: Sensor) -> tuple[str, ...]:
    """The tool's configs, which its verdicts depend on even where the policy has its own `inputs`."""
    return (*CATALOG[sensor.use].configs, *CATALOG[sensor.use].also_reads) if sensor.use else ()


class VerdictCache:
    def __init__(self, store: Store, request: Request, toolchain: Toolchain | None) -> None:
        self._store = store
        self._request = request
        self._toolchain = toolchain if request.use_cache else None

    def answer(self, sensor: Sensor, jobs: Sequence[Job], state: TreeState, side: str) -> list[list[Job]]:
        """For each job, those that replace it: some with a cached answer, the rest with keys to be cached under."""
        if self._toolchain is None or not jobs or reads(sensor) is Reads.UNCACHEABLE:
            return [[job] for job in jobs]
        keys = Keys(sensor, reads(sensor), configs(sensor), self._request, state, self._toolchain, side)
        of_file = {path: keys.of_file(path) for job in jobs for path in job.files} if keys.per_file else {}
        known = self._look_up(of_file.values())
        split = [_split(sensor, job, of_file, known) if keys.per_file else [job] for job in jobs]

        split = self._by_key(split, "key", keys.of_job)
        return self._by_key(split, "tree_key", keys.of_job_on_this_tree) if keys.per_project else split

    def _by_key(self, split: list[list[Job]], field: str, key_of: Callable[[Job], str | None]) -> list[list[Job]]:
        """Give each job that has no answer yet this key, and any answer that is stored under it."""
        keys = {id(job): key_of(job) for parts in split for job in parts if not job.reused}
        known = self._look_up(keys.values())

        def keyed(job: Job) -> Job:
            return job if job.reused else replace(job, reused=known.get(keys[id(job)]), **{field: keys[id(job)]})

        return [list(map(keyed, parts)) for parts in split]

    def _look_up(self, keys: Iterable[str | None]) -> dict[str | None, JobResult]:
        wanted = [key for key in keys if key]
        found = self._store.cached(wanted) if wanted else {}
        checks = {}
        for content in set(found.values()):
            # An entry that cannot be read is a miss: the job runs, and writes it anew.
            with suppress(EngineError):
                checks[content] = unpack(content, JobResult)
        return {key: checks[content] for key, content in found.items() if content in checks}


def keep(store: Store, plan: SensorPlan, outcomes: Sequence[ShardResult]) -> None:
    if any(outcome.modified for outcome in outcomes):
        return
    checks = {index: check for outcome in outcomes for index, check in outcome.checks.items()}
    ran = [job for own in plan.jobs for job in (own, *(own.at_base or ())) if not job.reused and job.index in checks]
    fresh = {key: check for job in ran for key, check in entries(plan.sensor, job, checks[job.index])}
    # The clean files of a batch share one check, which is encoded once.
    packed = {identity: pack(check) for identity, check in {id(check): check for check in fresh.values()}.items()}
    if fresh:
        # The row is stored by now, and a cache that cannot be written only makes the next run slower.
        with suppress(EngineError):
            store.put_cached({key: packed[id(check)] for key, check in fresh.items()})


def _split(sensor: Sensor, job: Job, of_file: dict[str, str | None], known: dict[str | None, JobResult]) -> list[Job]:
    by_answer = defaultdict(list)
    for path in job.files:
        by_answer[id(known.get(of_file[path]))].append(path)
    missed = tuple(by_answer.pop(id(None), ()))
    parts = [replace(job, files=tuple(files), reused=known[of_file[files[0]]]) for files in by_answer.values()]
    for files in scope.batches(sensor, missed) if missed else ():
        file_keys = tuple(key for path in files if (key := of_file[path]))
        parts.append(replace(job, files=files, file_keys=file_keys if len(file_keys) == len(files) else ()))
    return parts
