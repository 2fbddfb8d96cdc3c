"""Several repositories that share one store."""

import os

from support.kit import Workspace
from support.reviewing import linter


def repository(ws, name, files):
    """A workspace beside `ws` whose remote gives this name, with the files committed on its branch."""
    (folder := ws.outside / os.urandom(4).hex()).mkdir()
    other = Workspace(folder)
    linter(other, cache=True)
    other.table("stages.default")
    other.table("stages.deploy", after=["default"])
    other.branch_off({"README": name})
    other.git("remote", "add", "origin", f"https://user:hunter2@{name}.git")
    other.commit(files)
    other.name = name
    return other


def waive(ws, finding_id, execution, *args, **options):
    why = ("--as", "waived", "--actor", "lead", "--reason", "known")
    return ws.cli("decide", finding_id, "--execution", execution, *why, *args, **options)


def listed(ws, *args, **options):
    return ws.cli(*args, "--format", "json", **options).json["items"]
