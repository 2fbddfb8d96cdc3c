"""Running one command: closed stdin, a deadline, and no descendant left behind."""

import errno
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event

from sensorgate.basics.serialization import Value
from sensorgate.execution.stream import Stream

LINEAGE = "SENSORGATE_LINEAGE"
"""Marks a command's descendants, so that one which leaves the process group can still be found."""

_POLL_SECONDS = 0.05
_CHUNK = 1 << 16
_GATHER_SECONDS = 0.002
# What a pipe can hold at most. Anything more, after the command has exited, comes from a descendant.
_PIPE_BYTES = 1 << 20
_SHELL_CODES = {errno.ENOENT: 127, errno.ENOTDIR: 127} | dict.fromkeys(
    (errno.EACCES, errno.EPERM, errno.ENOEXEC, errno.EISDIR, errno.ELOOP, errno.ENAMETOOLONG, errno.E2BIG),
    126,
)


class StoppedError(Exception):
    """The run was interrupted."""


class Exited(Value, frozen=True):
    code: int | None
    """None after a timeout, negative after a signal."""
    stdout: Stream
    stderr: Stream


def run(argv: Sequence[str], cwd: Path, env: Mapping[str, str], timeout: float, spill: Path, stop: Event) -> Exited:
    """A command that cannot start gets the code that a shell would give it. Long output goes to `spill`."""
    if stop.is_set():
        raise StoppedError
    stdout, stderr = Stream(spill), Stream(spill)
    token = os.urandom(8).hex()
    try:
        process = subprocess.Popen(
            argv,
            cwd=cwd,
            env={**env, LINEAGE: f"{os.environ.get(LINEAGE, '')}{token},"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        if error.errno not in _SHELL_CODES:
            raise
        stderr.write(os.fsencode(f"{error.filename or argv[0]}: {error.strerror}"))
        return Exited(_SHELL_CODES[error.errno], stdout, stderr)

    with process, selectors.PollSelector() as pipes:
        try:
            for pipe, stream in ((process.stdout, stdout), (process.stderr, stderr)):
                assert pipe is not None
                pipes.register(pipe, selectors.EVENT_READ, stream)
            code = _follow(process, pipes, time.monotonic() + timeout, stop)
        finally:
            _end_family(process.pid, token)
        for _ in range(_PIPE_BYTES // _CHUNK):
            if not _pump(pipes, 0):
                break
    return Exited(code, stdout, stderr)


def _follow(
    process: subprocess.Popen[bytes], pipes: selectors.BaseSelector, deadline: float, stop: Event
) -> int | None:
    """Wait for the command itself, not for its pipes: a descendant may hold those open for ever."""
    while (code := process.poll()) is None:
        if stop.is_set():
            raise StoppedError
        wait = min(_POLL_SECONDS, deadline - time.monotonic())
        if wait <= 0:
            return None
        if pipes.get_map():
            if 0 < _pump(pipes, wait) < _CHUNK // 16:
                # A tool that writes its log a word at a time would otherwise wake this thread for each.
                time.sleep(_GATHER_SECONDS)
        else:
            with suppress(subprocess.TimeoutExpired):
                process.wait(wait)
    return code


def _pump(pipes: selectors.BaseSelector, wait: float) -> int:
    """How many bytes there were to read."""
    size = 0
    for key, _ in pipes.select(wait):
        if chunk := os.read(key.fd, _CHUNK):
            key.data.write(chunk)
            size += len(chunk)
        else:
            pipes.unregister(key.fileobj)
    return size


def _end_family(leader: int, token: str) -> None:
    # Strays are looked for first, while the parents that lead to them are still alive.
    ended: set[int] = set()
    strays = _descendants(leader, token.encode())
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)
    while strays:
        for pid in strays:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        ended |= strays
        strays = _descendants(leader, token.encode()) - ended


def _descendants(leader: int, token: bytes) -> set[int]:
    """The processes that carry the command's token, and their children. Only Linux can say."""
    try:
        newest = int(Path("/proc/loadavg").read_text().split()[-1])
    except OSError:
        return set()
    running = sorted(int(name) for name in os.listdir("/proc") if name.isdigit())
    # Process ids rise until they wrap round, so these are the leader and all younger than it, oldest first.
    younger = [pid for pid in running if pid >= leader] + [pid for pid in running if pid <= newest < leader]
    family: set[int] = set()
    for pid in younger:
        with suppress(OSError):
            parent = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
            if parent in family or token in Path(f"/proc/{pid}/environ").read_bytes():
                family.add(pid)
    return family
