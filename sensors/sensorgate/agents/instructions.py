"""What a hooked agent is told after the findings: how to answer them."""

from sensorgate.agents.events import AgentEvent
from sensorgate.basics.text import abbreviated_list
from sensorgate.model.round import Report

_IDS_NAMED = 10


def instructions(event: AgentEvent, report: Report) -> str:
    """An agent whose last message the hook never sees can record a choice only by running a round itself."""
    sentences = ["Mend the causes without weakening any check, then finish again; the gate runs by itself when you do."]
    if report.checkpoint:
        owed = abbreviated_list(report.checkpoint, _IDS_NAMED)
        where = f"--execution {report.execution_id} --stage {report.stage}"
        how = (
            "write a line `CHECKPOINT: ID CHOICE REASON` for each in your last message"
            if event.last_message is not None
            else f"after your edits, run `sensorgate run {where} --checkpoint ID=CHOICE:REASON`"
        )
        sentences.append(
            f"Your own fix brought in {owed}. Before you build on that code, choose to delete it, restructure it, "
            f"split it out (give a reference) or keep it (give a reason): {how}."
        )
    if event.last_message is not None:
        sentences.append("To claim findings, end with the line `ADDRESSED_FINDINGS: ID, ID`.")
    sentences.append("If you think that a finding is wrong, say why, and a person will decide.")
    return " ".join(sentences)
