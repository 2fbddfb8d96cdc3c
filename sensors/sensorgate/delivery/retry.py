"""Trying again. The clients' own retries are off: they would repeat a write whose reply was lost."""

import time
from collections.abc import Callable, Mapping
from typing import TypeVar

from sensorgate.delivery.host import HostError, TransientError

T = TypeVar("T")

TRIES = 5
WAIT_SECONDS = 180
# What GitHub asks for when a rate limit names no time.
_UNNAMED_WAIT_SECONDS = 60


class RetryBudget:
    """One allowance of waiting, which all the steps of a publication share."""

    def __init__(self) -> None:
        self._left: float = WAIT_SECONDS
        self._limited: HostError | None = None

    def __call__(self, step: Callable[[], T]) -> T:
        """Each try runs the step from its start, so a step that reads before it writes never writes twice."""
        if self._limited:
            raise self._limited
        for attempt in range(TRIES - 1):
            try:
                return step()
            except TransientError as error:
                wait = max(error.wait, 2**attempt / 2)
                if wait > self._left:
                    self._limited = HostError(f"{error}; try again in {wait:,.0f} s")
                    raise self._limited from error
                self._left -= wait
                time.sleep(wait)
        return step()


def rate_limit_wait(headers: Mapping[str, str]) -> float:
    """How long a rate-limited reply asks for. GitLab spells GitHub's headers without the `x-`."""
    named = {name.lower().removeprefix("x-"): int(value) for name, value in headers.items() if value.isdecimal()}
    if "retry-after" in named:
        return named["retry-after"]
    if named.get("ratelimit-remaining") == 0 and "ratelimit-reset" in named:
        return named["ratelimit-reset"] - time.time() + 1
    return _UNNAMED_WAIT_SECONDS
