"""Failures of the gate itself. A sensor's failure is a `Verdict`, never an exception."""


class UsageError(Exception):
    """The request or the policy is wrong, and nothing ran."""


class NotFoundError(UsageError):
    """The request names something that is not stored."""


class AmbiguousError(UsageError):
    """An execution's id is used in several repositories, and the request does not say which it means."""

    def __init__(self, message: str, candidates: tuple[str, ...]) -> None:
        super().__init__(message)
        self.candidates = candidates


class EngineError(Exception):
    """The gate could not do its work. The code under test is not at fault."""


class AccessDeniedError(EngineError):
    """The caller's identity may not use that part of the store."""
