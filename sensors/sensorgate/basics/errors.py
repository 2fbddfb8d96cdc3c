"""Failures of the gate itself. A sensor's failure is a `Verdict`, never an exception."""


class UsageError(Exception):
    """The request or the policy is wrong, and nothing ran."""


class NotFoundError(UsageError):
    """The request names something that is not stored."""


class EngineError(Exception):
    """The gate could not do its work. The code under test is not at fault."""
