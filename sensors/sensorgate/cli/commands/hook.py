"""Answer a coding agent's hook event: pin the base at its start, and send it back while there is something to fix.

The event is JSON on stdin. Exit 2, with the findings on stderr, sends the agent back to work.
Any other code lets it stop.
"""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from sensorgate.agents import hook
from sensorgate.basics.errors import EngineError, UsageError
from sensorgate.basics.serialization import to_json
from sensorgate.basics.text import plain
from sensorgate.cli import arguments, backend, output
from sensorgate.model.gate import Action
from sensorgate.model.round import Report
from sensorgate.render import text, wording
from sensorgate.store.factory import open_store

USAGE_CODE = 1
"""In place of 2, which would send the agent back to mend something that it cannot."""

_BACK_TO_WORK = 2
_HOW_TO_ANSWER = (
    "Mend the causes without weakening any check, then finish again; the gate runs by itself when you do. "
    "To claim findings, end with the line `ADDRESSED_FINDINGS: ID, ID`. "
    "If you think that a finding is wrong, say why: only a person can waive it."
)


def configure(parser: ArgumentParser) -> None:
    arguments.add_place(parser)
    parser.set_defaults(path="")


def execute(args: Namespace) -> int:
    event = hook.read_event(sys.stdin.buffer.read(hook.EVENT_BYTES + 1))
    options = replace(arguments.place_options(args), path=Path(args.path or event.cwd or "."))
    try:
        with closing(open_store()) as store:
            answer = hook.answer(store, event, options, backend.run_round)
    except (UsageError, EngineError, OSError) as error:
        answer = hook.HookAnswer(notices=(f"nothing was checked: {error}",))
    if answer.report and answer.back_to_work:
        print(f"{text.render(answer.report)}{_HOW_TO_ANSWER}", file=sys.stderr)
        return _BACK_TO_WORK
    # Plain text on stdout would be an error to one agent and a part of the prompt to another.
    lines = [*answer.notices, *([_summary(answer.report)] if answer.report else [])]
    message = plain("sensorgate: " + "\n".join(lines))
    output.write(to_json({"systemMessage": message} if lines else {}) + b"\n")
    return 0


def _summary(report: Report) -> str:
    gate = report.gate
    remarks = (
        report.notices,
        report.disclosures,
        report.unchecked.count,
        report.check_changes,
        *(row.detail.counts.findings or row.flaky_tests for row in report.sensor_runs),
    )
    if gate and gate.action is Action.ADVANCE and not any(remarks):
        return f"{gate.action} ({gate.reason}): {wording.next_step(report)}"
    return text.render(report).rstrip()
