"""Printing a command's answer."""

import os
import sys
from collections.abc import Callable
from importlib import import_module

from sensorgate.basics.serialization import to_json
from sensorgate.model.gate import ENGINE_FAILED
from sensorgate.model.round import Report
from sensorgate.render.style import Style, safe


def write(content: str | bytes) -> None:
    """Text follows the terminal's encoding; bytes go out as they are."""
    try:
        if isinstance(content, str):
            sys.stdout.write(content)
        else:
            sys.stdout.buffer.write(content)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has seen enough, as `head` does. The exit code must still be the gate's.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def show(value: object, format_: str, as_text: Callable[[Style], str]) -> None:
    write(to_json(value) + b"\n" if format_ == "json" else as_text(Style.of(sys.stdout)))


def show_report(report: Report, format_: str) -> int:
    """Print a round in one of `REPORT_FORMATS`, and give its exit code."""
    if format_ == "json":
        write(to_json(report) + b"\n")
    elif format_ == "text":
        from sensorgate.render import text

        write(text.render(report, Style.of(sys.stdout)))
    else:
        write(import_module(f"sensorgate.render.{format_}").render(report).encode())
    if report.gate == ENGINE_FAILED and format_ != "text" and report.notices:
        print(f"sensorgate: {safe(report.notices[-1])}", file=sys.stderr)
    return report.exit_code
