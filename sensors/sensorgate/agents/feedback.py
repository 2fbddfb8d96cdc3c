"""When a round sends an agent back to work, and what of its report the agent may read."""

import re

from msgspec.structs import replace

from sensorgate.model import gate
from sensorgate.model.gate import Action, Gate
from sensorgate.model.round import Report
from sensorgate.model.verdict import Result

_WAY_AROUND = re.compile(r"--config(?![\w-])|\bguard\s*=")


def may_send_back(exit_: Gate | None) -> bool:
    """A tool that rewrites files, or one that broke, must not hide what another sensor found."""
    return exit_ is not None and (exit_.action is Action.FIX or exit_ in (gate.WORKSPACE_MODIFIED, gate.UNDECIDED))


def has_work(report: Report) -> bool:
    if report.gate and report.gate.action is Action.FIX:
        return True
    rows = (row for row in report.sensor_runs if row.held)
    return may_send_back(report.gate) and any(
        row.blamed or (row.result is Result.FAIL and row.detail.counts.gating) for row in rows
    )


def for_agent(report: Report) -> Report:
    """Without the clauses of its notices that tell a person how to set the policy or a guard aside."""
    kept = ("; ".join(part for part in notice.split("; ") if not _WAY_AROUND.search(part)) for notice in report.notices)
    return replace(report, notices=tuple(filter(None, kept)))
