"""A round as SARIF 2.1.0: findings are results, and whatever kept the gate from checking is a notification."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from sensorgate.basics.text import mask
from sensorgate.model.gate import Action
from sensorgate.model.round import Report
from sensorgate.model.sensor_run import SensorRun
from sensorgate.model.verdict import DECIDED, RAW_OUTPUT_RULE, Finding
from sensorgate.policy.types import POLICY_FILE, Severity
from sensorgate.render import summary, wording

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

Json = dict[str, Any]


def render(report: Report) -> str:
    reasons = {act.finding_id: mask(wording.disclosure(act)) for act in report.disclosures}
    results = [_result(row, f, reasons.get(f.id)) for row in report.sensor_runs for f in row.detail.findings]
    notifications = list(_notifications(report))
    run = {
        "tool": {
            "driver": {"name": "sensorgate", "rules": [{"id": rule} for rule in sorted({r["ruleId"] for r in results})]}
        },
        "automationDetails": {"id": f"sensorgate/{report.stage}/{report.execution_id}-{report.round}"},
        "invocations": [
            {
                "executionSuccessful": all(note["level"] != "error" for note in notifications),
                "exitCode": report.exit_code,
                "toolExecutionNotifications": notifications,
            }
        ],
        "results": results,
        "properties": {"result": report.result, "action": report.gate and report.gate.action},
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _result(row: SensorRun, finding: Finding, justification: str | None) -> Json:
    remark = finding.review
    level = "error" if row.severity is Severity.BLOCKING else "warning"
    result: Json = {
        "ruleId": mask(finding.rule) if finding.rule and finding.rule != RAW_OUTPUT_RULE else row.sensor_id,
        "level": "note" if remark and not remark.gates else level,
        "message": {"text": mask(summary.full_text(finding)) or "the sensor gave no message"},
        "locations": [_location(finding)],
        "partialFingerprints": {"sensorgateFinding/v1": finding.id},
        "properties": {"sensorId": row.sensor_id, "sensorRunId": row.sensor_run_id},
    }
    if finding.status in DECIDED:
        why = justification or finding.status
        result["suppressions"] = [{"kind": "external", "status": "accepted", "justification": why}]
    return result


def _location(finding: Finding) -> Json:
    if not finding.file:
        # GitHub refuses a whole upload for one result that has no location.
        note = {"text": "the finding names no file; its sensor is declared here"}
        return {"physicalLocation": {"artifactLocation": {"uri": POLICY_FILE}}, "message": note}
    uri = quote(mask(finding.file))
    place: Json = {"artifactLocation": {"uri": f"file://{uri}" if uri.startswith("/") else uri}}
    if finding.line:
        place["region"] = {"startLine": finding.line} | ({"startColumn": finding.column} if finding.column else {})
    return {"physicalLocation": place}


def _notifications(report: Report) -> Iterator[Json]:
    for row in report.sensor_runs:
        for reason, said in summary.unchecked(row):
            yield _notification("error", reason, f"{row.sensor_id} could not check the code: {said}")
        if row.idle:
            yield _notification("error" if row.held else "note", "idle", f"{row.sensor_id}: {wording.headline(row)}")
        if row.detail.findings_omitted:
            # An unfinished list is an error only where nothing else shows that the sensor failed.
            hidden = row.detail.counts.gating and not any(finding.gates for finding in row.detail.findings)
            yield _notification("error" if hidden else "warning", "trimmed", f"{row.sensor_id}: {summary.trimmed(row)}")
    for said in (*map(wording.disclosure, report.disclosures), *report.notices):
        yield _notification("note", "notice", said)
    advances = report.gate and report.gate.action is Action.ADVANCE
    level = "note" if advances else "warning" if summary.held_by_findings(report) else "error"
    yield _notification(level, "gate", summary.exit_line(report))


def _notification(level: str, kind: str, text: str) -> Json:
    return {"level": level, "descriptor": {"id": kind}, "message": {"text": mask(text)}}
