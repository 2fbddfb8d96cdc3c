"""The same change, checked by sensorgate, prek, pre-commit and the bare tools, taking turns."""

import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks import phases
from benchmarks.monorepo import Monorepo

RUFF_POLICY = '[sensors.ruff]\nuse = "ruff"\n'
BOTH_POLICY = f'{RUFF_POLICY}[sensors.mypy]\nuse = "mypy"\n'
RUNNERS = ("sensorgate", "prek", "pre-commit", "floor")


@dataclass(frozen=True, kw_only=True)
class Case:
    name: str
    rival: str
    target: float
    projects: int
    files_each: int
    mypy: bool = True
    cached: bool = True
    edit_each_turn: bool = False
    slow: bool = False


CASES = (
    Case(name="the same ruff + mypy run again, 20 files changed", rival="prek", target=0.6, projects=1, files_each=20),
    Case(name="nothing changed", rival="pre-commit", target=0.55, projects=0, files_each=0),
    Case(
        name="20 files, ruff, no cache",
        rival="pre-commit",
        target=0.7,
        projects=1,
        files_each=20,
        mypy=False,
        cached=False,
    ),
    Case(
        name="2,000 files, ruff, no cache",
        rival="prek",
        target=2.5,
        projects=4,
        files_each=500,
        mypy=False,
        cached=False,
    ),
    Case(
        name="two projects changed, ruff + cold mypy",
        rival="prek",
        target=1.0,
        projects=2,
        files_each=10,
        cached=False,
        slow=True,
    ),
    Case(
        name="one more edit after four projects were checked",
        rival="prek",
        target=0.5,
        projects=4,
        files_each=5,
        edit_each_turn=True,
        slow=True,
    ),
)


def table(folder: Path, turns: int, only: Sequence[int]) -> Iterator[str]:
    repo = Monorepo(folder, projects=20, files_each=500)
    profiles: dict[int, list[float]] = {}
    yield f"| | Case | {' | '.join(RUNNERS)} | Over prek | Over pre-commit | Target |"
    yield "|---|---|---:|---:|---:|---:|---:|---:|---|"
    for number, case in enumerate(CASES, start=1):
        if only and number not in only:
            continue
        times, profiles[number] = _race(repo, case, max(3, turns // 3) if case.slow else turns)
        ratios = {rival: times["sensorgate"] / times[rival] for rival in ("prek", "pre-commit")}
        cells = " | ".join(f"{times[runner] * 1000:,.0f} ms" for runner in RUNNERS)
        outcome = "met" if ratios[case.rival] <= case.target else "**missed**"
        shares = " | ".join(f"{ratio:.2f}" for ratio in ratios.values())
        yield f"| {number} | {case.name} | {cells} | {shares} | {case.target} of {case.rival}: {outcome} |"
    yield ""
    yield f"| Milliseconds in case | {' | '.join(map(str, profiles))} |"
    yield "|---|" + "---:|" * len(profiles)
    for phase, *seconds in zip((*phases.PHASES, "the rest"), *profiles.values(), strict=True):
        yield f"| {phase} | {' | '.join(f'{each * 1000:,.0f}' for each in seconds)} |"


def _race(repo: Monorepo, case: Case, turns: int) -> tuple[dict[str, float], list[float]]:
    """Each runner's median time, and that of each of sensorgate's phases, from further runs under the sampler."""
    caches = repo.state.with_name("caches")
    repo.edit(repo.projects[:1], 1)
    repo.configure(BOTH_POLICY if case.mypy else RUFF_POLICY, list(_hooks(repo, case, caches / "hooks")))
    projects = repo.projects[: case.projects]
    edited = repo.edit(projects, case.files_each) if projects else []

    def floor() -> float:
        seconds = repo.run(["git", "status", "--porcelain"]).seconds
        seconds += repo.run([*_ruff(case, caches / "floor").split(), *edited]).seconds if edited else 0
        typed = projects if case.mypy else []
        return seconds + sum(repo.run(_mypy(project, caches / "floor").split()).seconds for project in typed)

    def reset() -> None:
        if not case.cached:
            shutil.rmtree(caches, ignore_errors=True)
        if case.edit_each_turn:
            repo.edit(projects[:1], 1)

    def profile() -> list[float]:
        reset()
        measured = repo.run([sys.executable, phases.__file__, *args])
        seconds = [float(word) for word in measured.printed.splitlines()[-1].split()]
        return [*seconds, measured.seconds - sum(seconds)]

    args = ["run"] if case.cached else ["run", "--no-cache"]
    runners: dict[str, Callable[[], float]] = {
        "sensorgate": lambda: repo.run(["sensorgate", *args]).seconds,
        "prek": lambda: repo.run(["prek", "run"]).seconds,
        "pre-commit": lambda: repo.run(["pre-commit", "run"]).seconds,
        "floor": floor,
    }
    samples: dict[str, list[float]] = {runner: [] for runner in RUNNERS}
    # The first turn only warms up. Each turn starts with a different runner.
    for turn in range(turns + 1):
        for runner in RUNNERS[turn % 4 :] + RUNNERS[: turn % 4]:
            reset()
            samples[runner].append(runners[runner]())
    profiles = [profile() for _ in range(turns)]
    medians = {runner: median(times[1:]) for runner, times in samples.items()}
    return medians, [median(phase) for phase in zip(*profiles, strict=True)]


def _hooks(repo: Monorepo, case: Case, caches: Path) -> Iterator[dict[str, object]]:
    common = {"language": "system", "types": ["python"], "require_serial": True}
    yield {"id": "ruff", "name": "ruff", "entry": _ruff(case, caches), **common}
    for project in repo.projects if case.mypy else ():
        only = {"files": f"^{project}/", "pass_filenames": False}
        yield {"id": project, "name": f"mypy {project}", "entry": _mypy(project, caches), **only, **common}


def _ruff(case: Case, caches: Path) -> str:
    return "ruff check --force-exclude " + (f"--cache-dir={caches}/ruff" if case.cached else "--no-cache")


def _mypy(project: str, caches: Path) -> str:
    return f"mypy --config-file={project}/pyproject.toml --cache-dir={caches}/{project} {project}"
