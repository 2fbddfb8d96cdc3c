"""A small case and a large one, in turns: a late round beside the first, and ten times the input beside once."""

import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.monorepo import Measured, Monorepo

Case = Callable[[], Measured]
"""Runs once, from the same state each time."""

_TURNS = 5
_RUN = ["sensorgate", "run", "--execution", "e", "--jobs", "1"]
# In one process, which is far quicker than a command for each round. Each first writes its number to the file.
_PLAY = """
import pathlib, sys, sensorgate
for number in range(int(sys.argv[1])):
    pathlib.Path(sys.argv[2]).write_text(str(number))
    sensorgate.run_stage(execution="e")
"""
_REPORT = r"""
awk -v findings="$1" -v offset="$(cat "$2")" 'BEGIN {
  printf "{\"pass\": false, \"findings\": ["
  for (n = 1; n <= findings; n++)
    printf "%s{\"file\": \"a.py\", \"line\": %d, \"message\": \"defect %d\"}", (n > 1 ? "," : ""), n + offset, n
  print "]}"
}'
"""


def table(folder: Path) -> Iterator[str]:
    cases: list[tuple[str, Callable[[Path, int], Case], int, int, int]] = [
        ("round {}, the same 2,000 findings", partial(_late_round, moving=False), 1, 300, 2),
        ("round {}, 2,000 findings that move each round", partial(_late_round, moving=True), 1, 300, 2),
        ("{} sensors of 20 findings, round 3", lambda place, size: _round(place, 3, size, 20), 10, 100, 12),
        ("{} findings, round 3", lambda place, size: _round(place, 3, 1, size), 5_000, 50_000, 12),
        ("{} chained projects", _chained_projects, 100, 1_000, 12),
        ("`begin` with a file of {} MB", _begin, 30, 300, 12),
        ("a glob with twelve `**`, {} folders deep", _deep_glob, 30, 300, 12),
    ]
    yield "| Case | CPU time | Ratio | Peak memory | Ratio | Limit | |"
    yield "|---|---:|---:|---:|---:|---:|---|"
    for number, (name, make, small, large, limit) in enumerate(cases):
        pair = [make(folder / f"{number}-{size}", size) for size in (small, large)]
        yield _line(name.format(f"{small:,} and {large:,}"), pair, limit)


def _line(name: str, pair: list[Case], limit: int) -> str:
    samples = list(zip(*([case() for case in pair] for _ in range(_TURNS)), strict=True))
    cpu = [min(sample.cpu_seconds for sample in side) * 1000 for side in samples]
    memory = [max(sample.megabytes for sample in side) for side in samples]
    ratios = cpu[1] / cpu[0], memory[1] / memory[0]
    return (
        f"| {name} | {cpu[0]:,.0f} and {cpu[1]:,.0f} ms | {ratios[0]:.1f} "
        f"| {memory[0]:.0f} and {memory[1]:.0f} MB | {ratios[1]:.1f} "
        f"| {limit} | {'met' if max(ratios) <= limit else '**missed**'} |"
    )


def _late_round(folder: Path, number: int, *, moving: bool) -> Case:
    return _round(folder, number, sensors=20, findings=100, moving=moving)


def _round(folder: Path, number: int, sensors: int, findings: int, *, moving: bool = False) -> Case:
    repo, offset = Monorepo(folder, projects=1, files_each=1), folder / "offset"
    offset.write_text("0")
    command = json.dumps(["sh", "-c", _REPORT, "-", str(findings), str(offset)])
    keys = f'command = {command}\nverdict = "stdout-json"\nseverity = "advisory"\n'
    repo.configure("".join(f"[sensors.s{index}]\n{keys}" for index in range(sensors)))
    repo.write("a.py", "")
    repo.state.mkdir()
    repo.run([sys.executable, "-c", _PLAY, str(number - 1), str(offset) if moving else os.devnull])
    offset.write_text(str(number if moving else 0))
    return _from_this_state(repo, _RUN)


def _chained_projects(folder: Path, projects: int) -> Case:
    """Each depends on the one before, and the first one changes."""
    repo = Monorepo(folder, projects, files_each=1)
    for before, project in zip(repo.projects, repo.projects[1:], strict=False):
        repo.write(f"{project}/pyproject.toml", f'[project]\nname = "{project}"\ndependencies = ["{before}"]\n')
    repo.configure('[sensors.s]\ncommand = ["true"]\nproject_config = "pyproject.toml"\ncache = true\n')
    repo.edit(repo.projects[:1], 1)
    return _from_this_state(repo, _RUN)


def _begin(folder: Path, megabytes: int) -> Case:
    repo = Monorepo(folder, projects=1, files_each=1)
    repo.configure('[sensors.s]\ncommand = ["true"]\n')
    with (repo.root / "large.bin").open("wb") as stream:
        for _ in range(megabytes):
            stream.write(os.urandom(1_000_000))
    return _from_this_state(repo, ["sensorgate", "begin", "--execution", "e"])


def _deep_glob(folder: Path, depth: int) -> Case:
    repo = Monorepo(folder, projects=1, files_each=1)
    repo.configure(f'[sensors.s]\ncommand = ["true"]\nmatches = "{"**/a/" * 12}x/*.py"\n')
    repo.write(f"{'a/' * depth}b.py", "")
    return _from_this_state(repo, _RUN)


def _from_this_state(repo: Monorepo, command: list[str]) -> Case:
    repo.state.mkdir(exist_ok=True)
    saved = repo.state.rename(repo.state.with_name("saved"))

    def run() -> Measured:
        shutil.copytree(saved, repo.state)
        measured = repo.run(command)
        shutil.rmtree(repo.state)
        return measured

    return run
