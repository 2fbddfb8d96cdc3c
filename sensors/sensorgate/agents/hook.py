"""A coding agent's session as a stage: pin the base when the agent starts, and run a round when it stops."""

import json
import os
import re
from itertools import count, takewhile

import msgspec
from msgspec.structs import replace

from sensorgate.agents.claims import claimed
from sensorgate.agents.drive import Play, known_claims, pin_at_start, stage_key
from sensorgate.agents.feedback import for_agent, has_work, may_send_back
from sensorgate.basics.errors import UsageError
from sensorgate.basics.names import NAME_PATTERN
from sensorgate.basics.serialization import Value, digest
from sensorgate.execution.process import LINEAGE
from sensorgate.model.gate import UNCAPPED_ROUNDS, Action
from sensorgate.model.round import Report, Round
from sensorgate.model.round_key import RoundKey
from sensorgate.policy.types import POLICY_FILE
from sensorgate.steps.prepare import Options, prepare
from sensorgate.store.protocol import Store
from sensorgate.system import state
from sensorgate.workspace.git.pins import Pins

EVENT_BYTES = 64 * 1024 * 1024

# Claude Code and Codex use the first name of each pair, and Gemini CLI the second.
_SESSION_START = "SessionStart"
_PROMPT = ("UserPromptSubmit", "BeforeAgent")
_STOP = ("Stop", "AfterAgent")
_SESSION_CHARS = 180


class AgentEvent(msgspec.Struct, frozen=True):
    hook_event_name: str
    session_id: str = ""
    cwd: str | None = None
    last_assistant_message: str | None = None
    prompt_response: str | None = None


class HookAnswer(Value, frozen=True):
    report: Report | None = None
    back_to_work: bool = False
    notices: tuple[str, ...] = ()


def read_event(data: bytes) -> AgentEvent:
    if len(data) > EVENT_BYTES:
        raise UsageError("the event on stdin is larger than 64 MiB")
    try:
        return msgspec.convert(json.loads(data), AgentEvent)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UsageError(f"stdin must hold an agent's hook event as JSON: {error}") from error


def answer(store: Store, event: AgentEvent, options: Options, play: Play) -> HookAnswer:
    """An execution named in `options` is used as it is. Otherwise the session has one for each task."""
    name = event.hook_event_name
    if name not in (_SESSION_START, *_PROMPT, *_STOP):
        return HookAnswer()
    # A reviewer may be an agent that has this very hook, and each would start the other without end.
    if LINEAGE in os.environ:
        return HookAnswer(notices=("the hook stands aside, because sensorgate itself started this agent",))
    if options.execution is None:
        options = _in_session(store, event, options)
    if name in _STOP:
        return _stop(store, event, options, play)
    return HookAnswer(notices=pin_at_start(store, options))


def _in_session(store: Store, event: AgentEvent, options: Options) -> Options:
    session = event.session_id
    if not session:
        raise UsageError("the event has no session_id to name the execution by; pass --execution ID")
    if len(session) > _SESSION_CHARS or not re.fullmatch(NAME_PATTERN, session):
        session = f"session-{digest(session)[:24]}"

    def has_begun(execution: str) -> bool:
        key = stage_key(store, replace(options, execution=execution))
        return Pins(state.home(), key.stored_id).first() is not None

    later = takewhile(has_begun, (f"{session}.{task}" for task in count(2)))
    tasks = [session, *later]
    current = replace(options, execution=tasks[-1])
    if event.hook_event_name in _PROMPT and _settled(store, current):
        return replace(options, execution=f"{session}.{len(tasks) + 1}")
    return current


def _settled(store: Store, options: Options) -> bool:
    """A new base would forgive what has not advanced, and would trust a gate that the agent has edited."""
    if not any(_action(last) is Action.ADVANCE for last in store.rounds(stage_key(store, options))[-1:]):
        return False
    prepared = prepare(options, state.home(), pin=False)
    named = (path for sensor in prepared.policy.sensors.values() for path in (sensor.script, sensor.manifest))
    gate_files = {POLICY_FILE, *named, *prepared.request.scripts}
    return options.config is not None or gate_files.isdisjoint(prepared.tree.state.base or ())


def _stop(store: Store, event: AgentEvent, options: Options, play: Play) -> HookAnswer:
    claims, _ = known_claims(store, options, claimed(event.last_assistant_message or event.prompt_response or ""))
    report = for_agent(play(replace(options, addressed=claims)))
    if not has_work(report):
        return HookAnswer(report)
    rounds = store.rounds(RoundKey.of(report))[::-1]
    in_a_row = len(list(takewhile(lambda round_: may_send_back(round_.gate), rounds)))
    if rounds[0].rules.max_rounds is None and in_a_row and in_a_row % UNCAPPED_ROUNDS == 0:
        return HookAnswer(report, notices=(f"findings remain after {in_a_row} rounds, so the agent may stop",))
    return HookAnswer(report, back_to_work=True)


def _action(round_: Round) -> Action | None:
    return round_.gate.action if round_.gate else None
