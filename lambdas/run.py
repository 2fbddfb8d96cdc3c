"""Run: one shard of one sensor, on a fresh copy of the snapshot. Its role allows nothing; its ticket is all it has."""

import os
import shutil
from pathlib import Path

from aws_lambda_powertools.utilities.typing import LambdaContext
from msgspec.structs import replace

from lambdas import disk
from lambdas.observability import logger, traced
from sensorgate.basics.errors import EngineError
from sensorgate.basics.serialization import pack, unpack
from sensorgate.execution.round_context import RoundContext
from sensorgate.execution.scratch import Scratch
from sensorgate.model.jobs import ShardResult
from sensorgate.model.verdict import Reason, undecided
from sensorgate.runner import shard, transfer
from sensorgate.runner.protocol import OUTCOME_BYTES, Answer, Ticket
from sensorgate.system.state import make_folder
from sensorgate.workspace.snapshot.format import SnapshotError
from sensorgate.workspace.snapshot.unpack import Checkout, read_manifest

RESERVE_MS = 60_000
"""Kept back from Lambda's deadline, to compare the tree and send the answer."""

_INHERITED = ("PATH", "LD_LIBRARY_PATH", "LANG", "TZ")


def handler(event: dict[str, str], context: LambdaContext) -> None:
    with disk.clean_folder() as folder:
        ticket = _redeem(event["ticket"], folder / "ticket")
        with traced(context, ticket.request.execution_id, ticket.request.stage.name, ticket.plan.sensor.id):
            checkout, scratch = _check_out(ticket, folder), Scratch(folder / "scratch")
            environ = _environ(folder) | ticket.secrets
            round_context = RoundContext(ticket.request, ticket.round_number, checkout.tree, scratch, environ)
            answer = shard.run_until(
                lambda: context.get_remaining_time_in_millis() < RESERVE_MS, round_context, ticket.plan, ticket.workers
            )

            after = checkout.changes_since()
            notices = (*answer.outcome.notices, *after.notices)
            answer = replace(answer, outcome=replace(answer.outcome, modified=after.modified, notices=notices))
            transfer.upload(ticket.answer_url, _written(_fitted(answer, ticket.largest_answer), scratch, folder))
            logger.info("ran", jobs=len(ticket.plan.jobs), finished=len(answer.outcome.checks))


def _redeem(url: str, file: Path) -> Ticket:
    if not transfer.download(url, file):
        raise EngineError("the ticket has been used")
    ticket = unpack(file.read_bytes(), Ticket)
    file.unlink()
    transfer.delete(ticket.destroy_url)
    return ticket


def _check_out(ticket: Ticket, folder: Path) -> Checkout:
    downloads = make_folder(folder / "downloads")
    for digest, url in ticket.snapshot_urls.items():
        if not transfer.download(url, downloads / digest):
            raise SnapshotError(f"part of the snapshot is missing: {digest}")
    first, *archives = (downloads / digest for digest in ticket.snapshot_urls)
    checkout = Checkout(read_manifest(first.read_bytes(), first.name), folder, archives)
    shutil.rmtree(downloads)
    return checkout


def _environ(folder: Path) -> dict[str, str]:
    """All that `pass_env` can reach, besides a reviewer's secrets: none of the function's own variables."""
    environ = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    if code := os.environ.get("LAMBDA_TASK_ROOT"):
        environ["PATH"] = os.pathsep.join((f"{code}/bin", environ.get("PATH", os.defpath)))
    return environ | {"HOME": str(make_folder(folder / "home")), "TMPDIR": str(make_folder(folder / "tmp"))}


def _fitted(answer: Answer, largest: int) -> Answer:
    """Record refuses an answer that is too large, so proof gives way before the verdicts do."""
    line, outcome = len(pack(answer)) + 1, answer.outcome
    if line <= OUTCOME_BYTES and line + sum(size for _, size in answer.proof) <= largest:
        return answer
    if answer.proof:
        checks = {index: replace(check, proof=()) for index, check in outcome.checks.items()}
        notices = (*outcome.notices, f"proof was not kept: a shard may send back {largest:,} bytes")
        return _fitted(replace(answer, outcome=replace(outcome, checks=checks, notices=notices)), largest)
    cause = f"the findings take {line:,} bytes, and a shard may send back {min(largest, OUTCOME_BYTES):,}"
    return Answer(outcome=ShardResult(lost=undecided(Reason.KILLED, cause), modified=outcome.modified[:100]))


def _written(answer: Answer, scratch: Scratch, folder: Path) -> Path:
    with (folder / "answer").open("wb") as stream:
        stream.write(pack(answer) + b"\n")
        for sha256, _ in answer.proof:
            with scratch.proof(sha256).open("rb") as proof:
                shutil.copyfileobj(proof, stream)
    return folder / "answer"
