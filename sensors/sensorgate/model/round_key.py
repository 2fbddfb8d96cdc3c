"""Where rounds are filed. An execution's id is unique within its repository, and a stage's name within that."""

from typing import Protocol

from sensorgate.basics.serialization import Value, digest


class OfAStage(Protocol):
    """A round, a row, a journal entry, a report or a submission."""

    @property
    def execution_id(self) -> str: ...

    @property
    def stage(self) -> str: ...


class ExecutionKey(Value, frozen=True):
    """All the stages of one execution."""

    repository: str | None
    execution: str

    @property
    def stored_id(self) -> str:
        """What a store files the execution under. No valid id holds `/`, so the two forms cannot collide."""
        if self.repository is None:
            return self.execution
        return f"{self.execution}/{digest(self.repository)[:32]}"

    def at(self, stage: str) -> "RoundKey":
        return RoundKey(self.repository, self.execution, stage)

    def narrowed(self, stage: str | None) -> "ExecutionKey":
        """One stage if it is named, else all of them."""
        return self.whole if stage is None else self.at(stage)

    @property
    def whole(self) -> "ExecutionKey":
        return ExecutionKey(self.repository, self.execution)


class RoundKey(ExecutionKey, frozen=True):
    """One stage of one execution: its rounds are numbered together, and share a journal."""

    stage: str

    @classmethod
    def of(cls, value: OfAStage) -> "RoundKey":
        return cls(None, value.execution_id, value.stage)
