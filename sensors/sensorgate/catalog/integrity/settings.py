"""The files, and the parts of shared files, that configure a check."""

import configparser
import json
import re
import tomllib
from collections.abc import Callable, Iterator
from typing import Any

from sensorgate.basics import paths
from sensorgate.policy.types import POLICY_FILE

CONFIGS = (
    POLICY_FILE,
    *"""
    {,.}ruff.toml {,.}mypy.ini {,.}pytest.{ini,toml} tox.{ini,toml} .flake8 .coveragerc{,.toml} {,.}pylintrc{,.toml}
    pyrightconfig.json ty.toml pyrefly.toml .isort.cfg .bandit
    {ts,js}config*.json eslint.config.* .eslintrc{,.*} .oxlintrc.* oxlint.config.* biome.json{,c} tslint.json
    .prettierrc{,.*} prettier.config.* vitest*.{config,workspace}.* vitest.projects.* jest.config.*
    .mocharc.* playwright.config.* .nycrc{,.*} .c8rc{,.*}
    {,.}shellcheckrc .cfnlintrc{,.*} .pre-commit-config.yaml
    """.split(),
)
IGNORE_FILES = (".{,git,eslint,oxlint,prettier,stylelint,semgrep}ignore",)
SHARED = ("pyproject.toml", "setup.cfg", "package.json", "vite.config.*")

_PYTHON_TOOLS = re.compile(
    r"(?:tool:)?(?:ruff|mypy|pytest|coverage|(?:based)?pyright|ty|pyrefly|pylint|flake8|pycodestyle|pep8|pydocstyle"
    r"|black|isort|bandit|tox|pydantic-mypy)(?:[-:.].*)?"
)
_PACKAGE_KEYS = "eslintConfig eslintIgnore jest vitest mocha ava tap nyc c8 prettier stylelint xo standard".split()
_CHECK_SCRIPT = re.compile(r"(?:test|lint|check|type-?check|types|tsc|coverage)(?:[:-].*)?")

Sections = dict[str, Any]


def sections(path: str, text: str) -> Sections | None:
    """The checking tools' parts of a shared file, by name. None if the file does not parse."""
    readers: dict[str, Callable[[str], Sections]] = {
        "pyproject.toml": _pyproject,
        "setup.cfg": _setup,
        "package.json": _package,
    }
    try:
        return readers.get(paths.name(path), _vite)(text)
    except (ValueError, RecursionError, configparser.Error):
        return None


def differences(before: Sections, after: Sections, exists: bool) -> Iterator[tuple[str, str]]:
    """Each section that differs, with what happened to it."""
    for name in sorted(before.keys() | after.keys()):
        # A new script weakens nothing, and neither do those of a package that is gone.
        if name.startswith("scripts.") and not (exists and name in before):
            continue
        if before.get(name) != after.get(name):
            yield name, verb(name in before, name in after)


def verb(was: object, is_now: object) -> str:
    return "edited" if was and is_now else "added" if is_now else "deleted"


def _table(value: object) -> Sections:
    return value if isinstance(value, dict) else {}


def _pyproject(text: str) -> Sections:
    tools = _table(tomllib.loads(text).get("tool"))
    return {f"[tool.{name}]": table for name, table in tools.items() if _PYTHON_TOOLS.fullmatch(name)}


def _setup(text: str) -> Sections:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(text)
    return {f"[{name}]": dict(parser[name]) for name in parser.sections() if _PYTHON_TOOLS.fullmatch(name)}


def _package(text: str) -> Sections:
    package = _table(json.loads(text))
    scripts = {f"scripts.{k}": v for k, v in _table(package.get("scripts")).items() if _CHECK_SCRIPT.fullmatch(k)}
    return {key: package[key] for key in _PACKAGE_KEYS if key in package} | scripts


def _vite(text: str) -> Sections:
    """It is a program, so it counts as a whole once it configures Vitest."""
    return {"the Vitest configuration": text} if re.search(r"\btest\s*:", text) else {}
