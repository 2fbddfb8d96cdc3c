"""What the reporter inside a test run wrote. `injected/channel.py` is the other end."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import msgspec


class Event(msgspec.Struct, frozen=True, tag_field="event", tag=str.lower):
    pass


class Started(Event, frozen=True):
    python: str


class Measuring(Event, frozen=True):
    available: bool
    config: str = ""


class Collected(Event, frozen=True):
    count: int


class Running(Event, frozen=True):
    test: str
    process: int


class Result(Event, frozen=True):
    """How one phase of a test ended, or that a file could not be loaded. Files are absolute."""

    file: str
    name: str
    phase: str
    outcome: str
    """`passed`, `failed` or `skipped`. Any other word means that the test will be tried again."""
    rule: str = ""
    defined_in: str = ""
    line: int = 1
    message: str = ""
    traceback: str = ""
    seconds: float | None = None

    @property
    def is_collection(self) -> bool:
        return self.phase == "collect"


class Planted(Event, frozen=True):
    seen: bool | None


class Imported(Event, frozen=True):
    files: dict[str, str]


class Hurried(Event, frozen=True):
    """What a run that was allowed shortcuts made of them. See `Shortcut`."""

    cut_short: bool
    out_of_order: bool
    reproduced: bool
    reused: list[tuple[str, str]]
    fixture_seconds: float


class Traced(Event, frozen=True):
    """What ran, as positions in `places`. `injected/tracer.py` says what each part means."""

    places: list[tuple[str, int]] = []
    tests: list[tuple[str, str, list[int]]] = []
    loading: list[int] = []
    shared: list[int] = []
    calls: list[tuple[int, int]] = []


class Finished(Event, frozen=True):
    stopped: str = ""
    missed_floor: str = ""


_AnyEvent = Started | Measuring | Collected | Running | Result | Planted | Imported | Hurried | Traced | Finished


@dataclass
class Report:
    """One run, over all of its processes."""

    python: str = ""
    measuring: Measuring | None = None
    collected: int = 0
    running: dict[int, str] = field(default_factory=dict)
    """The test that each process began last."""
    results: dict[tuple[str, str], list[Result]] = field(default_factory=dict)
    """By file and name, in the order that they ran."""
    planted: set[bool | None] = field(default_factory=set)
    imported: set[tuple[str, str]] = field(default_factory=set)
    """Pairs of a module and its file."""
    hurried: Hurried | None = None
    traced: Traced | None = None
    finished: Finished | None = None
    garbled: bool = False

    @property
    def planted_failure_seen(self) -> bool | None:
        return min((seen for seen in self.planted if seen is not None), default=None)

    def add(self, event: _AnyEvent) -> None:
        match event:
            case Started():
                self.python = self.python or event.python
            case Measuring():
                self.measuring = event
            case Collected():
                self.collected = max(self.collected, event.count)
            case Running():
                self.running[event.process] = event.test
            case Result(outcome="passed" | "failed" | "skipped"):
                known = self.results.setdefault((event.file, event.name), [])
                # Every worker collects every file.
                if not (event.is_collection and known):
                    known.append(event)
            case Result():
                self.results.pop((event.file, event.name), None)
            case Planted():
                self.planted.add(event.seen)
            case Imported():
                self.imported.update(event.files.items())
            case Hurried():
                self.hurried = event
                self.results |= {(file, name): [Result(file, name, "call", "passed")] for file, name in event.reused}
            case Traced():
                self.traced = event
            case Finished():
                self.finished = event


def read(file: Path) -> Report:
    report = Report()
    with file.open("rb") as lines:
        for line in lines:
            try:
                # msgspec's own decoder refuses the lone surrogates that a test's message may hold.
                report.add(msgspec.convert(json.loads(line), _AnyEvent))
            except ValueError:
                report.garbled = True
    return report
