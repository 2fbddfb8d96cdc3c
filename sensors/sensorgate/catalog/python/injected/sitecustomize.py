"""Runs as Python starts, so that it imports the workspace's code from the job's tree and from no other checkout.

Adding to PYTHONPATH would not do: a module that this tree lacks would still be found in the other one.
"""

from __future__ import annotations

import json
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from typing import Any

_SETTINGS = json.loads(os.environ.get("SENSORGATE_IMPORTS", "{}"))
_MOVES: dict[str, str] = _SETTINGS.get("moves", {})
_PACKAGES: dict[str, str] = _SETTINGS.get("packages", {})


def _within(place: str, folder: str) -> bool:
    return (place + os.sep).startswith(folder + os.sep)


def _moved(place: str) -> str:
    real = os.path.realpath(place)
    source = max((source for source in _MOVES if _within(real, source)), key=len, default=None)
    if source is None or _MOVES[source] == source or not os.path.isabs(place):
        return place
    # An environment may lie inside a checkout, and its packages are not the workspace's.
    prefixes = [os.path.realpath(prefix) for prefix in (sys.prefix, sys.base_prefix)]
    if "site-packages" in real or any(_within(prefix, source) and _within(real, prefix) for prefix in prefixes):
        return place
    return _MOVES[source] + real[len(source) :]


def _move_editable_installs() -> None:
    sys.path[:] = map(_moved, sys.path)
    tables: list[dict[str, Any]] = []
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):  # setuptools
            tables += [getattr(module, "MAPPING", {}), getattr(module, "NAMESPACES", {})]
        elif name == "editables.redirector":  # Hatch and PDM
            tables.append(module.RedirectingFinder._redirections)
    for table in tables:
        for name, target in table.items():
            table[name] = _moved(target) if isinstance(target, str) else [_moved(place) for place in target]


class _RenamedPackages:
    """Finds the packages whose folder has another name, as installing them would."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in _PACKAGES:
            return None
        init = os.path.join(_PACKAGES[name], "__init__.py")
        if os.path.exists(init):
            return spec_from_file_location(name, init)
        namespace = ModuleSpec(name, None, is_package=True)
        namespace.submodule_search_locations = [_PACKAGES[name]]
        return namespace


def _run_the_shadowed_module() -> None:
    later = sys.path[sys.path.index(os.path.dirname(__file__)) + 1 :]
    spec = PathFinder.find_spec("sitecustomize", later)
    if spec and spec.loader:
        module = sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(module)


_move_editable_installs()
if _PACKAGES:
    sys.meta_path.insert(0, _RenamedPackages)
_run_the_shadowed_module()
