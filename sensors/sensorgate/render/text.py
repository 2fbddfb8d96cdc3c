"""A round for a terminal: a line for each sensor, then findings, then what broke, then the action."""

from collections.abc import Iterator

from sensorgate.basics.text import abbreviated_list, count, plain
from sensorgate.model.gate import Action
from sensorgate.model.round import Report
from sensorgate.model.sensor_run import HarnessFailure, SensorRun
from sensorgate.model.verdict import DECIDED, Finding, Reason
from sensorgate.render import wording
from sensorgate.render.style import RESULT_COLOURS, Style, safe

_FINDINGS_SHOWN = 50
_FAILURES_SHOWN = 5
_ASIDES_SHOWN = 10
_LINES_SHOWN = 25
_ACTION_COLOURS = {
    Action.ADVANCE: "green",
    Action.FIX: "red",
    Action.RETRY: "yellow",
    Action.ESCALATE: "magenta",
}


def render(report: Report, style: Style | None = None) -> str:
    style = style or Style()
    rows = report.sensor_runs
    width = max((len(row.sensor_id) for row in rows), default=0)
    sections = [
        [_heading(report, style)],
        [_row_line(row, width, style) for row in rows],
        *(list(_findings(row, _FINDINGS_SHOWN, style)) for row in rows),
        *(list(_failures(row, _FAILURES_SHOWN, style)) for row in rows),
        *(list(_asides(row, _ASIDES_SHOWN, style)) for row in rows),
        list(_unchecked(report, style)),
        [
            *(f"{style('decided:', 'cyan')} {safe(wording.disclosure(act))}" for act in report.disclosures),
            *notices(report.notices, style),
        ],
        [_action(report, style)],
    ]
    return joined(sections)


def render_row(row: SensorRun, style: Style) -> str:
    """One sensor run with all that it holds."""
    evidence, detail = row.evidence, row.detail
    facts = {
        "id": row.sensor_run_id,
        "round": f"{row.round} of stage {row.stage}, execution {row.execution_id}, at {row.timestamp}",
        "command": " ".join(evidence.command),
        "tool": evidence.tool_version,
        "exit codes": ", ".join(map(str, evidence.exit_codes)),
        "tree": evidence.tree_digest,
        "proof": ", ".join(file.name for file in evidence.proof),
        "skipped": abbreviated_list(detail.skipped, len(detail.skipped)),
        "because": ", ".join(f"{why} ({number:,})" for why, number in detail.skipped_because.items()),
    }
    return joined(
        [
            [_row_line(row, 0, style)],
            [f"  {style(name.ljust(10), 'dim')}  {safe(value)}" for name, value in facts.items() if value],
            list(_findings(row, None, style)),
            list(_failures(row, None, style)),
            list(_asides(row, None, style)),
            notices(row.notices, style),
        ]
    )


def notices(texts: tuple[str, ...], style: Style) -> list[str]:
    return [f"{style('notice:', 'cyan')} {safe(notice)}" for notice in texts]


def joined(sections: list[list[str]]) -> str:
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _heading(report: Report, style: Style) -> str:
    about = f", round {report.round}: {wording.changes(report.changes)}" if report.tree_digest else ""
    return f"{style(f'stage {report.stage}', 'bold')}{about} {style(f'(execution {report.execution_id})', 'dim')}"


def _row_line(row: SensorRun, width: int, style: Style) -> str:
    looks = (
        ("dim",)
        if (row.idle and not row.held) or row.reason is Reason.NOT_RUN
        else ("bold", RESULT_COLOURS[row.result])
    )
    asides = ", ".join(filter(None, ("" if row.severity == "blocking" else row.severity, wording.duration(row))))
    aside = f" {style(f'({asides})', 'dim')}" if asides else ""
    result = style(row.result.ljust(12), *looks)
    return f"  {result}  {row.sensor_id.ljust(width)}  {safe(wording.headline(row))}{aside}"


def _findings(row: SensorRun, limit: int | None, style: Style) -> Iterator[str]:
    detail = row.detail
    if row.review and row.review.summary:
        yield style(f"Review by {safe(row.review.filled_by or '')}", "bold")
        yield from _quoted(row.review.summary, limit and _LINES_SHOWN, style)
    if not detail.counts.findings:
        return
    yield style(f"Findings of {row.sensor_id}", "bold")
    shown = detail.findings[:limit]
    for finding in shown:
        yield from _finding(finding, limit and _LINES_SHOWN, style)
    if more := detail.counts.findings - len(shown):
        yield style(f"  and {more:,} more: sensorgate show {row.sensor_run_id} --full", "dim")


def _finding(finding: Finding, limit: int | None, style: Style) -> Iterator[str]:
    first, _, rest = plain(finding.message).strip().partition("\n")
    label, place = wording.label(finding), wording.location(finding)
    if not label and rest:
        first, rest = "", f"{first}\n{rest}"
    status = f" {finding.status}" if finding.status in DECIDED else ""
    parts = (
        style(f"{safe(place)}:", "bold") if place else "",
        style(safe(label), "red" if finding.gates else "dim"),
        safe(first),
        style(f"[{finding.id}{status}]", "dim"),
    )
    yield "  " + " ".join(filter(None, parts))
    if remark := finding.review:
        done_when = (remark.provenance or {}).get("closurePredicate")
        rest = "\n".join(filter(None, (rest, remark.body, done_when and f"Closed when: {done_when}")))
    yield from _quoted(rest, limit, style)


def _failures(row: SensorRun, limit: int | None, style: Style) -> Iterator[str]:
    detail = row.detail
    shown = detail.harness_failures[:limit]
    if shown:
        yield style(f"{row.sensor_id} {wording.failure_title(row)}", "bold") + style(" (not a finding)", "dim")
    for failure in shown:
        yield f"  {style(failure.reason, 'yellow')}{safe(_circumstances(failure))}"
        yield from _quoted(failure.stderr, None, style)
    if more := len(detail.harness_failures) + detail.harness_failures_omitted - len(shown):
        yield style(f"  and {more:,} more: sensorgate show {row.sensor_run_id} --full", "dim")
    for reason in dict.fromkeys(failure.reason for failure in shown):
        yield f"  What to do: {wording.remedy(row, reason)}"


def _asides(row: SensorRun, limit: int | None, style: Style) -> Iterator[str]:
    """The checks that changed and the flaky tests. Neither need hold the stage, and a reviewer should see both."""
    detail = row.detail
    changes = [(f"{wording.check_change(one)} ({one.kind})", one.message) for one in detail.check_changes]
    flaky = [(wording.flaky_test(one), one.message) for one in detail.flaky]
    for title, items, omitted in (
        (f"Checks of {row.sensor_id} that changed", changes, detail.check_changes_omitted),
        (f"Flaky tests of {row.sensor_id}, which failed and then passed twice", flaky, detail.flaky_omitted),
    ):
        if items:
            yield style(title, "bold")
        for name, message in items[:limit]:
            yield f"  {safe(name)}"
            yield from _quoted(message, limit and _LINES_SHOWN, style)
        if more := len(items) + omitted - len(items[:limit]):
            yield style(f"  and {more:,} more: sensorgate show {row.sensor_run_id} --full", "dim")


def _unchecked(report: Report, style: Style) -> Iterator[str]:
    """The files that a sensor skipped, with the cause. The last line names the others, which no sensor was given."""
    skipped = [one for one in report.unchecked.files if one.sensor_id]
    if skipped:
        yield style("Changed and not checked", "bold")
    for one in skipped[:_ASIDES_SHOWN]:
        yield f"  {safe(one.file)}: {safe(one.why)} {style(f'({one.sensor_id})', 'dim')}"
    if more := len(skipped[_ASIDES_SHOWN:]):
        yield style(f"  and {more:,} more", "dim")


def _circumstances(failure: HarnessFailure) -> str:
    code = "" if failure.exit_code is None else f", exit {failure.exit_code}"
    if not failure.file_count:
        return code
    more = ", …" if failure.file_count > len(failure.sample_files) else ""
    return f"{code}, on {count(failure.file_count, 'file')}: {', '.join(failure.sample_files)}{more}"


def _quoted(text: str, limit: int | None, style: Style) -> Iterator[str]:
    """Someone else's lines, marked so that none can pass for the gate's own. A long text keeps its end."""
    lines = plain(text).strip("\n").splitlines()
    if limit and len(lines) > limit:
        lines = ["…", *lines[-limit:]]
    return (f"    {style('|', 'dim')} {line}".rstrip() for line in lines)


def _action(report: Report, style: Style) -> str:
    gate = report.gate
    if gate is None:
        return f"{style('pending', 'bold')}: {wording.next_step(report)}"
    action = style(gate.action, "bold", _ACTION_COLOURS[gate.action])
    return f"{action} ({gate.reason}): {safe(wording.next_step(report))}"
