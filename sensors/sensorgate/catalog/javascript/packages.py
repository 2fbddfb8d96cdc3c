"""Telling a package that is merely not installed from an import that the code got wrong."""

import os
import re
from collections.abc import Collection, Container, Iterable, Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from sensorgate.basics import paths, text
from sensorgate.catalog.context import Finished, JobContext
from sensorgate.catalog.javascript import package_json
from sensorgate.model.verdict import Finding, Reason, Result, Verdict, by_findings, undecided
from sensorgate.workspace.tree import Tree

_PACKAGE = re.compile(r"((?:@\w[\w.-]*/)?\w[\w.-]*)(?:/.*)?")
_UNRESOLVED = re.compile(
    r"(?:Cannot find (?:package|module|dependency)|Failed to resolve (?:import|entry for package)|Could not resolve"
    r"""|Unable to resolve path to module) ['"]([^'"\n]+)['"]|Failed to load url (\S+)"""
)
_FRAME = re.compile(r"^ +at .*\n?", re.MULTILINE)
_CAUSE_CHARS = 480


class Packages:
    """What a workspace's manifests and files say about the names that its code imports."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    @staticmethod
    def of(context: JobContext) -> "Packages":
        return context.once("node packages", lambda: Packages(context.tree))

    def absent(self, specifier: str, folder: Path, rebuilt: Container[str] = ()) -> str | None:
        """The package behind an import from that folder, if it wants installing or building and no edit would help.

        `rebuilt` are the folders of the packages that the check has built for itself.
        """
        if name := self.third_party(specifier):
            return None if installed(name, folder) else name
        # Node names a package's missing entry by its absolute path.
        named = _PACKAGE.fullmatch(specifier.rpartition("/node_modules/")[2])
        if not named or named[1] not in self._homes:
            return None
        name, home, root = named[1], self._homes[named[1]], self._tree.root
        if not installed(name, folder):
            above = (package_json.read(place) for place in (folder, *folder.parents) if place.is_relative_to(root))
            declared = any(name in package_json.dependencies(manifest) for manifest in above)
            return f"{name} (in the workspace: install to link it)" if declared else None
        outputs = () if home in rebuilt else package_json.outputs(self._tree, home)
        unbuilt = outputs and not any((root / output).exists() for output in outputs)
        return f"{name} (in the workspace: build it)" if unbuilt else None

    def third_party(self, specifier: str) -> str | None:
        named = _PACKAGE.fullmatch(specifier)
        if not named or named[1] in self._own:
            return None
        # A base URL or a bundler's alias lets a bare name mean one of the workspace's files.
        return named[1] if named[1] in self._declared or _stem(specifier) not in self._modules else None

    @cached_property
    def _present(self) -> dict[str, package_json.PackageJson]:
        folders = map(paths.parent, _manifest_paths(self._tree.state.files))
        return {folder: package_json.read(self._tree.root / folder) for folder in folders}

    @cached_property
    def _homes(self) -> dict[str, str]:
        return {name: folder for folder, found in self._present.items() if isinstance(name := found.get("name"), str)}

    @cached_property
    def _manifests(self) -> list[package_json.PackageJson]:
        before = self._tree.read_base(_manifest_paths(self._tree.state.base or ()))
        return [*self._present.values(), *(package_json.parsed(content) for _, content in before)]

    @cached_property
    def _own(self) -> set[str]:
        return {name for found in self._manifests if isinstance(name := found.get("name"), str)}

    @cached_property
    def _declared(self) -> set[str]:
        return {name for found in self._manifests for name in package_json.dependencies(found)}

    @cached_property
    def _modules(self) -> set[str]:
        """Every way that a file could be named from some folder above it, now or at the base."""
        state = self._tree.state
        stems = (_stem(path) for path in (*state.files, *(state.base or ())) if "node_modules/" not in path)
        return {"/".join(parts[start:]) for stem in stems for parts in [stem.split("/")] for start in range(len(parts))}


def installed(name: str, folder: Path) -> bool:
    return any(os.path.exists(place / "node_modules" / name) for place in (folder, *folder.parents))


def lacking(context: JobContext, message: str, folder: Path) -> set[str]:
    """The absent packages that a message names. Empty if it names any other import as unresolved."""
    specifiers = [quoted or bare for quoted, bare in _UNRESOLVED.findall(message)]
    names = [Packages.of(context).absent(specifier, folder) for specifier in specifiers]
    return set(filter(None, names)) if all(names) else set()


def not_started(context: JobContext, done: Finished, folder: Path, cause: str) -> Verdict:
    """The verdict on a tool that left no sign of a check. `cause` serves if the tool does not say why."""
    if absent := lacking(context, text.plain(f"{done.stdout.tail}\n{done.stderr.tail}"), folder):
        return judge((), absent)
    # A row keeps the end of a cause, where Node has only stack frames. The start is what explains it.
    said = _FRAME.sub("", text.plain(done.stderr.tail.strip() or done.stdout.tail)).strip()
    if done.code:
        return undecided(Reason.SCRIPT_ERROR, text.head(said, _CAUSE_CHARS) or cause)
    return undecided(Reason.NO_VERDICT, cause)


def judge(defects: Sequence[Finding], absent: Collection[str] = (), faults: Sequence[str] = ()) -> Verdict:
    """The verdict of a check that ran. Absent packages and faults of the set-up bar a PASS, and are no FAIL."""
    troubles = list(dict.fromkeys(faults))[:5]
    if absent:
        troubles.append(f"not installed: {text.abbreviated_list(sorted(absent))}")
    if not troubles:
        return by_findings(defects)
    if defects:
        return Verdict(
            Result.FAIL, findings=tuple(defects), complete=False, lacks_dependency=bool(absent), notices=tuple(troubles)
        )
    reason = Reason.SCRIPT_ERROR if faults else Reason.MISSING_DEPENDENCY
    return replace(undecided(reason, "\n".join(troubles)), complete=False)


def _manifest_paths(candidates: Iterable[str]) -> list[str]:
    return [path for path in candidates if paths.name(path) == "package.json" and "node_modules/" not in path]


def _stem(path: str) -> str:
    return re.sub(r"(?:\.d)?\.[cm]?[jt]sx?$", "", path).removesuffix("/index")
