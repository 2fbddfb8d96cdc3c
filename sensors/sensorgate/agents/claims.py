"""The lines with which an agent says which findings it has mended, and what it chose at a checkpoint."""

import re
from collections.abc import Container

from sensorgate.basics.errors import UsageError
from sensorgate.basics.serialization import Value
from sensorgate.basics.text import abbreviated_list, plain
from sensorgate.model.checkpoint import Choice, choose

# Models often set a line as code, in bold or in a list.
_CLAIM = re.compile(r"[`*\s]*ADDRESSED_FINDINGS[`*]*:(.*)")
_CHOICE = re.compile(r"[-`*\s]*CHECKPOINT[`*]*:[`*\s]*([\w-]+)[`*\s=]*(\w*)[-`*:,.\s]*(.*)")
_MOST_CHOICES = 100


class Answers(Value, frozen=True):
    claims: tuple[str, ...] = ()
    choices: tuple[Choice, ...] = ()
    notices: tuple[str, ...] = ()
    """What was said and cannot be recorded."""


def read_answers(output: str) -> Answers:
    """A choice may be on any line. A claim counts only on the last line that is not a choice."""
    choices, notices, last_line = {}, [], ""
    for line in plain(output).splitlines():
        if said := _CHOICE.fullmatch(line):
            try:
                choices[said[1]] = choose(said[1], said[2], said[3].rstrip("`* "))
            except UsageError as error:
                notices.append(f"a checkpoint line was not recorded: {error}")
        elif line.strip():
            last_line = line
    claim = _CLAIM.fullmatch(last_line)
    words = re.findall(r"[\w-]+", claim[1]) if claim else []
    claims = tuple(dict.fromkeys(word for word in words if word.lower() != "none"))
    return Answers(claims, tuple(choices.values())[:_MOST_CHOICES], tuple(notices[:3]))


def only_known(answers: Answers, findings: Container[str], speaker: str) -> Answers:
    """Without the ids that name no finding of the stage. A model's slip must not cost it the round."""
    named = {"claimed": answers.claims, "chose for": [choice.finding_id for choice in answers.choices]}
    strangers = {verb: [name for name in names if name not in findings] for verb, names in named.items()}
    notices = (
        f"{speaker} {verb} findings that this stage does not have: {abbreviated_list(names)}"
        for verb, names in strangers.items()
        if names
    )
    return Answers(
        tuple(claim for claim in answers.claims if claim in findings),
        tuple(choice for choice in answers.choices if choice.finding_id in findings),
        (*answers.notices, *notices),
    )
