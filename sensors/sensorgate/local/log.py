"""A round's log: one event to a line, written where `logs` can read it while the round runs."""

from contextlib import suppress
from pathlib import Path
from threading import RLock, Timer
from typing import BinaryIO

from msgspec.structs import replace

from sensorgate.basics.serialization import from_json, to_json
from sensorgate.model.jobs import Event
from sensorgate.system.state import make_folder

CLOSED = "round-closed"
_LINGER_SECONDS = 0.2


class Log:
    """Any thread may write. After a failure to write it takes no more, so that the log has no gap inside it."""

    def __init__(self, file: Path) -> None:
        self.intact = True
        self._file = file
        self._stream: BinaryIO | None = None
        self._lock = RLock()
        self._latest = ""
        self._timer: Timer | None = None

    def write(self, *events: Event) -> None:
        with self._lock:
            if not self.intact:
                return
            try:
                if self._stream is None:
                    self._stream = (make_folder(self._file.parent) / self._file.name).open("ab")
                for event in events:
                    # Threads read the clock before they queue here.
                    self._latest = max(self._latest, event.timestamp)
                    self._stream.write(to_json(replace(event, timestamp=self._latest)) + b"\n")
                if events[-1].event != "job-finished":
                    self._stream.flush()
                elif self._timer is None:
                    # Jobs can finish by the thousand, so their lines wait a moment for company.
                    self._timer = Timer(_LINGER_SECONDS, self._flush)
                    self._timer.daemon = True
                    self._timer.start()
            except (OSError, ValueError, RuntimeError):
                self.intact = False

    def close(self) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            if self._stream:
                with suppress(OSError):
                    self._stream.close()

    def _flush(self) -> None:
        with self._lock:
            self._timer = None
            try:
                if self._stream and not self._stream.closed:
                    self._stream.flush()
            except OSError:
                self.intact = False


def whole_lines(content: bytes) -> bytes:
    """Without the end of a line that is still being written, or that a crash cut short."""
    return content[: content.rfind(b"\n") + 1]


def events(lines: bytes) -> list[Event]:
    return [from_json(line, Event) for line in lines.splitlines()]
