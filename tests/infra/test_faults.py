"""Seeded schedules of faults, through the real definition, handlers and store. FAULT_SCHEDULES=1000 runs more."""

import io
import json
import os
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from botocore.client import BaseClient
from botocore.exceptions import ClientError
from moto.core import DEFAULT_ACCOUNT_ID
from moto.dynamodb.models import dynamodb_backends
from urllib3 import HTTPConnectionPool, HTTPResponse, PoolManager

from infra.emulator.functions import ServiceError
from sensorgate.model.gate import ENGINE_FAILED
from sensorgate.model.sensor_run import RunFilter
from sensorgate.runner import sharding, transfer
from sensorgate.steps import query
from sensorgate.store import keys
from sensorgate.workspace.snapshot import format as snapshot
from support.emulated import fresh_id, uploaded
from support.kit import FIND_BAD, Workspace

FIRST_SEED = int(os.environ.get("FAULT_FIRST_SEED", 0))
SCHEDULES = int(os.environ.get("FAULT_SCHEDULES", 16))
SENSORS = ["sharded", "whole"]
CALLS = {"plan": 1, "grant": 3, "run": 3, "record": 2, "decide": 1, "abandon": 1}
WRITES = {"PutObject": 14, "DeleteObject": 3, "TransactWriteItems": 4}
READS = {"GetObject": 10, "GetItem": 2, "Query": 8, "BatchGetItem": 1}
"""How often each happens in a round with no fault. A fault strikes one of those times."""
DEATHS = ("Sandbox.Timedout", "Runtime.OutOfMemory", "Runtime.ExitError")


class Crash(BaseException):
    """The process is gone, so no handler's `except` may see it."""


class Schedule:
    def __init__(self, seed, stack):
        self.stack, self.arns, self.struck = stack, [], []
        self._seen, self._lock, self._started = Counter(), threading.Lock(), threading.Event()
        choose = random.Random(seed)
        self.tree = choose.choice(["good", "bad"])
        self.company = choose.choice([None] * 4 + ["same input", "another submit"])
        self.damage = choose.choice(
            [None] * 20 + [(h, p) for h in ("missing", "corrupt") for p in ("manifest", "tree")]
        )
        self.outage = choose.choice([None] * 20 + list(CALLS))
        self.faults = {}
        for _ in range(choose.randint(1, 4)):
            points, kinds = choose.choice(
                [
                    (WRITES, ["crash before", "crash after"]),
                    (WRITES, ["crash before", "crash after"]),
                    (WRITES | READS, ["throttle"]),
                    (CALLS, ["twice", "twice at once", "reply lost", "throttle", "abort"]),
                    ({"run": 3}, DEATHS),
                ]
            )
            (point,) = choose.choices(list(points), list(points.values()))
            self.faults[point, choose.randrange(points[point])] = choose.choice(kinds)

    def start(self, inputs):
        self.arns += [self.stack.start(given) for given in inputs]
        self._started.set()

    def _due(self, point):
        with self._lock:
            fault = self.faults.get((point, self._seen[point]))
            self._seen[point] += 1
            self.struck += [fault] if fault else []
        return fault

    def request(self, operation, send, throttled):
        fault = self._due(operation)
        if fault == "throttle":
            raise throttled
        if fault == "crash before":
            raise Crash
        try:
            return send()
        finally:
            if fault == "crash after":
                raise Crash

    def invocation(self, name, handler, event, context):
        def call():
            try:
                return handler(event, context)
            except Crash:
                self.struck += ["Runtime.ExitError"] if name == "run" else []
                raise ServiceError("Runtime.ExitError") from None

        self._started.wait()
        fault = "throttle" if name == self.outage else self._due(name)
        if fault == "throttle":
            raise ServiceError("Lambda.TooManyRequestsException")
        if fault in DEATHS:
            raise ServiceError(fault)
        if fault == "abort":
            self.stack.states.stop_execution(executionArn=self.arns[0])
        if fault == "twice":
            call()
        if fault == "twice at once":
            with ThreadPoolExecutor(1) as twin:
                twin.submit(call)
                return call()
        answer = call()
        if fault == "reply lost":
            raise ServiceError("Lambda.ServiceException")
        return answer

    @property
    def survivable(self):
        """Whether retries alone should get the true verdict."""
        return not (self.damage or self.outage or {"abort", *DEATHS} & {*self.struck})


@pytest.fixture(scope="module")
def inputs(emulator, tmp_path_factory):
    ws = Workspace(tmp_path_factory.mktemp("faults").resolve())
    ws.table("sensors.sharded", command=["sh", "-c", FIND_BAD, "-", "{file}"], matches="*.py")
    ws.table("sensors.whole", command=["sh", "-c", 'echo seen > "$0/p"', "{proof}"])
    ws.branch_off()
    found = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SENSORGATE_HOME", str(ws.home))
        patch.setattr(sharding, "_FILES_PER_SHARD", 1)
        for tree, content in (("good", "fine"), ("bad", "BAD")):
            ws.write({"a.py": "fine", "b.py": content})
            found[tree] = uploaded(ws, "--execution", "e")
        yield found, {key: emulator.read(key) for key in emulator.objects("snapshots/")}


class Objects(dict):
    """S3 for the length of one schedule. moto's takes most of a round's time, and the other tests go through it."""

    def answer(self, operation, key, body=None):
        if operation == "PutObject":
            self[key] = body if isinstance(body, bytes) else body.read()
        elif operation == "DeleteObject":
            self.pop(key, None)
        return self.get(key)

    def for_client(self, client, operation, request):
        if operation == "ListObjectsV2":
            return {"Contents": [{"Key": key} for key in list(self) if key.startswith(request["Prefix"])]}
        content = self.answer(operation, request["Key"], request.get("Body"))
        if content is None and operation == "GetObject":
            raise client.exceptions.NoSuchKey({}, operation)
        return {"Body": io.BytesIO(content), "ContentLength": len(content or b"")}

    def for_url(self, operation, url, body):
        content = self.answer(operation, urlsplit(url).path.split("/", 2)[2], body)
        status = 404 if content is None and operation == "GetObject" else 200
        return HTTPResponse(io.BytesIO(content), status=status, preload_content=False)

    def damage(self, digest, how, part):
        key = snapshot.key(digest if part == "manifest" else json.loads(self[snapshot.key(digest)])["tree"])
        sound = self.pop(key)
        if how == "corrupt":
            self[key] = sound[:-1]


def arm(patch, schedule, objects):
    real = BaseClient._make_api_call

    def call(client, operation, request):
        send = objects.for_client if client.meta.service_model.service_name == "s3" else real
        throttled = ClientError({"Error": {"Code": "ThrottlingException", "Message": "slow down"}}, operation)
        return schedule.request(operation, lambda: send(client, operation, request), throttled)

    class Pool(HTTPConnectionPool):
        """Below urllib3's retries, so that they are the real ones."""

        def _make_request(self, connection, method, url, body=None, **_):
            operation = f"{method.title()}Object"
            return schedule.request(operation, lambda: objects.for_url(operation, url, body), ConnectionResetError())

    pools = PoolManager()
    pools.pool_classes_by_scheme = {"http": Pool, "https": Pool}
    patch.setattr(BaseClient, "_make_api_call", call)
    patch.setattr(transfer, "_POOL", pools)
    patch.setattr(schedule.stack.functions, "hook", schedule.invocation)


def forget(stack):
    """moto copies the whole table for each transaction, so a long run must keep it small."""
    dynamodb_backends[DEFAULT_ACCOUNT_ID]["us-east-1"].get_table(stack.table_name).items.clear()


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + SCHEDULES))
def test_no_schedule_loses_or_invents_a_verdict(stack, inputs, seed, monkeypatch, record_property):
    schedule, execution_id = Schedule(seed, stack), fresh_id()
    objects = Objects(inputs[1])
    given = inputs[0][schedule.tree] | {"executionId": execution_id}
    others = {None: [], "same input": [given], "another submit": [given | {"submissionId": "other"}]}
    if schedule.damage:
        objects.damage(given["snapshot"], *schedule.damage)
    arm(monkeypatch, schedule, objects)
    schedule.start([given, *others[schedule.company]])
    endings = [stack.ended(arn) for arn in schedule.arns]
    stack.functions.wait()
    schedule.faults.clear()

    rounds = stack.store.rounds(query.find(stack.store, execution_id))
    assert [round_.number for round_ in rounds] == list(range(1, len(rounds) + 1))
    assert len(rounds) == 1 + (schedule.company == "another submit") or schedule.outage == "abandon"
    listed = stack.store.rows(
        RunFilter(execution=query.find(stack.store, execution_id), stage="default"), 100, None
    ).items
    truth = "advance" if schedule.tree == "good" else "fix"
    for round_ in rounds:
        gate = round_.as_of("9999").gate
        rows = [row for row in listed if row.round == round_.number]
        assert round_.gate or schedule.outage == "abandon"
        assert gate.action in ((truth,) if schedule.survivable else (truth, "retry"))
        assert gate == ENGINE_FAILED or sorted(row.sensor_id for row in rows) == SENSORS
        assert gate.action != "advance" or {row.result for row in rows} == {"PASS"}
        for row in rows:
            query.full_detail(stack.store, row)
            assert all(
                stack.store.blob(keys.proof(query.find(stack.store, execution_id), file.sha256))
                for file in row.evidence.proof
            )
        record_property("gate", gate.reason)

    decided = [round_.number for round_ in rounds if round_.gate not in (None, ENGINE_FAILED)]
    assert (
        sorted(entry.round for entry in stack.store.journal(query.find(stack.store, execution_id).at("default")))
        == decided
    )
    for output in (json.loads(ending["output"]) for ending in endings if ending["status"] == "SUCCEEDED"):
        assert output["gate"]["reason"] == rounds[output["round"] - 1].gate.reason
    record_property("struck", len(schedule.struck))
    record_property("survivable", schedule.survivable)
    forget(stack)
