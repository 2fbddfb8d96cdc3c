"""Trying a few tests in a forked copy of the run, which leaves the run itself as it was."""

from __future__ import annotations

import os
import select
import signal
import stat
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from . import channel

EVENTS = os.path.join(channel.FOLDER, "probe-events")
_TEARDOWN_SECONDS = 5.0


def is_safe() -> bool:
    """A copy would lack the other threads, and would share each connection with the original."""
    if not hasattr(os, "fork") or threading.active_count() > 1:
        return False
    for descriptor in os.listdir("/dev/fd"):
        with suppress(OSError):
            if stat.S_ISSOCK(os.fstat(int(descriptor)).st_mode):
                return False
    return True


def first_failure(session: Any, items: list[Any], seconds: float, limit: float) -> int | None:
    """The position of the first item that fails. None starts after `seconds`, and the copy is ended at `limit`."""
    sys.stdout.flush()
    answer, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            _run(session, items, time.monotonic() + seconds, writer)
        finally:
            os._exit(0)
    os.close(writer)
    try:
        for wait, ending in ((limit, signal.SIGINT), (_TEARDOWN_SECONDS, signal.SIGKILL)):
            if select.select([answer], [], [], wait)[0]:
                position = os.read(answer, 32)
                return int(position) if position.isdigit() and ending == signal.SIGINT else None
            os.kill(child, ending)
        return None
    finally:
        os.close(answer)
        os.waitpid(child, 0)


def _run(session: Any, items: list[Any], deadline: float, writer: int) -> None:
    channel.divert(EVENTS)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    failed_before, answer = session.testsfailed, "none"
    try:
        for position, (item, following) in enumerate(zip(items, [*items[1:], None])):  # noqa: B905 - Python 3.8
            session.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
            if session.testsfailed > failed_before:
                answer = str(position)
                break
            if time.monotonic() > deadline:
                break
    finally:
        # Fixtures may hold servers or databases, which the run proper will set up again.
        state = session._setupstate
        if hasattr(state, "teardown_all"):
            state.teardown_all()
        else:
            state.teardown_exact(None)
    os.write(writer, answer.encode())
