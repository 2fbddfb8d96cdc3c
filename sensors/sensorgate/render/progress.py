"""One live line on a terminal while sensors run. It is gone before the report is printed."""

import os
import time
from threading import Event as Flag
from threading import Thread
from typing import Self, TextIO

from sensorgate.model.jobs import Event
from sensorgate.render.style import is_terminal

_FRAMES = "|/-\\"
_FRAME_SECONDS = 0.12
_CLEAR = "\r\x1b[K"


class Progress:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._running: dict[str, str] = {}
        self._finished = 0
        self._over = Flag()
        self._painter = Thread(target=self._paint, daemon=True) if is_terminal(stream) else None

    def __enter__(self) -> Self:
        if self._painter:
            self._painter.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        if self._painter:
            self._painter.join()

    def __call__(self, event: Event) -> None:
        if event.sensor_id is None:
            return
        if event.event == "sensor-finished":
            self._running.pop(event.sensor_id, None)
            self._finished += 1
        elif event.total:
            self._running[event.sensor_id] = f" {event.done}/{event.total}" if event.total > 1 else ""

    def _paint(self) -> None:
        started, frame = time.monotonic(), 0
        while not self._over.wait(_FRAME_SECONDS):
            running = ", ".join(name + share for name, share in self._running.copy().items())
            done = f"; {self._finished} done" if self._finished else ""
            doing = f"running {running}{done}" if running else "reading the workspace"
            line = f"{_FRAMES[frame % len(_FRAMES)]} {time.monotonic() - started:.0f} s  {doing}"
            columns = os.get_terminal_size(self._stream.fileno()).columns or 80
            print(_CLEAR + line[: columns - 1], end="", file=self._stream, flush=True)
            frame += 1
        if frame:
            print(_CLEAR, end="", file=self._stream, flush=True)
