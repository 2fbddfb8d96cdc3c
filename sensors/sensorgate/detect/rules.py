"""What tells detection that a built-in has work in a workspace, and that the workspace asks for it."""

from sensorgate.basics.serialization import Value

PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "package.json")
TOOL_LISTS = (
    *PROJECT_FILES,
    "*requirements*.{txt,in}",
    "**/requirements/*.{txt,in}",
    "{Pipfile,tox.ini,noxfile.py,Makefile,justfile,.pre-commit-config.yaml,.gitlab-ci.yml}",
    ".github/workflows/*.{yml,yaml}",
)
"""Files in which a project names the tools that it uses."""
INSTALLED = ("node_modules", ".venv", "site-packages")
"""Folders of other people's code, which show up only where nothing ignores them."""
SAMPLES = ("fixtures", "__fixtures__", "testdata", "vendor", "third_party")
"""Folders whose configs are not the project's own wishes."""

_PYTHON = ("*.{py,pyi}", "pyproject.toml")
_SCRIPTS = ("*.{js,jsx,mjs,cjs,ts,tsx,mts,cts,vue,svelte}", "package.json", "tsconfig.json")
_SCRIPT_TESTS = ("*.{test,spec}.{js,jsx,mjs,cjs,ts,tsx,mts,cts}", "**/{test,tests,__tests__}/**/*.{js,mjs,cjs,ts,mts}")
_RUFF_CONFIGS = ("ruff.toml", ".ruff.toml")


class DetectionRule(Value, frozen=True, kw_only=True):
    use: str
    subjects: tuple[str, ...]
    """Globs for the files that give it work."""
    content_pattern: str = ""
    """A pattern that such a file must also hold, outside the folders that ask for the tool."""
    configs: tuple[str, ...] = ()
    """Globs for files that ask for the tool by being there."""
    mention_pattern: str = ""
    """A pattern that asks for the tool, in one of `TOOL_LISTS` or `also_in`."""
    also_in: tuple[str, ...] = ()
    on_if_installed: bool = False
    """Whether it runs unasked, where its tool is installed. Otherwise only in the folders that ask."""
    unless: str = ""
    """An earlier rule that makes the offer needless."""
    tests: bool = False


def _word(name: str) -> str:
    return rf"(?:\btool[.:]|(?<![\w.@/-])|bin/){name}(?![\w/-])"


RULES = (
    DetectionRule(
        use="ruff",
        subjects=_PYTHON,
        configs=_RUFF_CONFIGS,
        mention_pattern=_word("ruff(?:-check)?"),
        on_if_installed=True,
    ),
    DetectionRule(
        use="ruff-format",
        subjects=_PYTHON,
        mention_pattern=r"\bruff[ .-]format\b|^\[format\]|\"ruff\", \"format\"",
        also_in=_RUFF_CONFIGS,
    ),
    DetectionRule(use="mypy", subjects=_PYTHON, configs=("mypy.ini", ".mypy.ini"), mention_pattern=_word("mypy")),
    DetectionRule(
        use="pytest",
        subjects=("test_*.py", "*_test.py"),
        configs=("{,.}pytest.{ini,toml}", "conftest.py"),
        mention_pattern=_word(r"pytest(?:-[\w-]+)?"),
        on_if_installed=True,
        tests=True,
    ),
    DetectionRule(
        use="eslint", subjects=_SCRIPTS, configs=("eslint.config.*", ".eslintrc{,.*}"), mention_pattern='"eslintConfig"'
    ),
    DetectionRule(
        use="oxlint",
        subjects=_SCRIPTS,
        configs=(".oxlintrc.json{,c}", "oxlint.config.*"),
        mention_pattern=_word("oxlint"),
        on_if_installed=True,
        unless="eslint",
    ),
    DetectionRule(use="tsc", subjects=_SCRIPTS, configs=("tsconfig.json",)),
    DetectionRule(
        use="vitest",
        subjects=_SCRIPT_TESTS[:1],
        configs=("vitest.{config,workspace}.*",),
        mention_pattern=_word("vitest"),
        tests=True,
    ),
    DetectionRule(
        use="node-test",
        subjects=(*_SCRIPT_TESTS, "{test,test-*,*-test,*_test}.{js,mjs,cjs}"),
        content_pattern=r"""["']node:test["']""",
        mention_pattern=r"\bnode\b[^\"\n&|;]{0,200} --test\b",
        on_if_installed=True,
        tests=True,
    ),
    DetectionRule(
        use="shellcheck",
        subjects=("*.{sh,bash}",),
        configs=("{,.}shellcheckrc",),
        mention_pattern=_word("shellcheck(?:-py)?"),
        on_if_installed=True,
    ),
    DetectionRule(
        use="cfn-lint",
        subjects=("*.{yaml,yml,json,template}",),
        content_pattern=r"""AWSTemplateFormatVersion["']?\s*:|\bType["']?\s*:\s*["']?AWS::""",
        configs=(".cfnlintrc{,.yaml,.yml}",),
        mention_pattern=_word("cfn-lint"),
        on_if_installed=True,
    ),
)
SETTINGS = (*TOOL_LISTS, *(config for rule in RULES for config in rule.configs))
"""Every file that can ask for a tool."""

UNSUPPORTED = {name: rf'"{name}"\s*:' for name in ("jest", "mocha", "ava", "@biomejs/biome")} | {
    name: _word(name) for name in ("pyright", "pylint", "flake8")
}
"""Checks that have no built-in, so that a green verdict can say what it does not cover."""
