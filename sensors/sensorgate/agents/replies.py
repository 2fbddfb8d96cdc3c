"""Each agent's protocol: what sends it back to work, and what lets it stop."""

from sensorgate.agents.events import Agent, AgentEvent, Moment
from sensorgate.basics.serialization import Value, to_json

BLOCKS_IN_A_ROW = {Agent.CLAUDE: 8, Agent.COPILOT: 8}
"""After this many, the agent stops whatever the hook says."""

_SHOW_SYSTEM_MESSAGES = (Agent.CLAUDE, Agent.CODEX, Agent.GEMINI)


class Reply(Value, frozen=True):
    code: int = 0
    stdout: bytes = b""
    stderr: str = ""


def send_back(agent: Agent, message: str) -> Reply:
    match agent:
        case Agent.CLAUDE | Agent.CODEX | Agent.GEMINI:
            return Reply(2, stderr=f"{message}\n")
        case Agent.COPILOT | Agent.KIRO:
            return Reply(stdout=to_json({"decision": "block", "reason": message}) + b"\n")
        case Agent.CURSOR:
            return Reply(stdout=to_json({"followup_message": message}) + b"\n")


def let_go(event: AgentEvent, message: str) -> Reply:
    """`message` is for the user, and may be empty. An agent that has no field for it logs the hook's stderr."""
    fields: dict[str, object] = {"systemMessage": message} if message else {}
    if event.agent is Agent.CURSOR and event.moment is Moment.PROMPT:
        fields["continue"] = True
    logged = f"{message}\n" if message and event.agent not in _SHOW_SYSTEM_MESSAGES else ""
    if event.agent is Agent.KIRO and event.moment in (Moment.SESSION_START, Moment.PROMPT):
        # Kiro would add stdout to the prompt.
        return Reply(stderr=logged)
    return Reply(stdout=to_json(fields) + b"\n", stderr=logged)
