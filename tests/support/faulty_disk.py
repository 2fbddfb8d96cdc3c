"""Runs the command line in a child process whose Nth write to the state folder goes wrong.

A write is anything that changes the folder: opening a file to write, each write to it, a sync, a rename, a link,
making or removing a file or folder, and each SQLite statement or commit that changes the store.
"""

import builtins
import errno
import io
import json
import multiprocessing
import os
import sqlite3
import sys
from functools import partial

from sensorgate.cli.main import main
from support.kit import Answer

FAILS, FILLS, POWER_CUT = "fails once", "fails from then on", "power cut"
_DIED = 77
_AUDITED = ("os.mkdir", "os.rename", "os.link", "os.remove", "os.rmdir", "os.truncate")
_CHANGING = ("INSERT", "UPDATE", "DELETE", "BEGIN IMMEDIATE;")
_PRELOADED = ("cli.main", "cli.commands.begin", "cli.commands.run", "local.round", "steps.run")

_children = multiprocessing.get_context("forkserver")
_children.set_forkserver_preload(["pytest", "unittest.mock", *(f"sensorgate.{name}" for name in _PRELOADED)])


def run(ws, args, fault, nth):
    """What the command printed, or None if it died; and the write that was struck, or None if there were fewer."""
    files = [ws.outside / name for name in ("stdout", "stderr", "struck")]
    child = _children.Process(target=_child, args=(args, ws.root, dict(os.environ), fault, nth, files))
    child.start()
    child.join()
    stdout, stderr, struck = (file.read_text() for file in files)
    return None if child.exitcode == _DIED else Answer(child.exitcode, stdout, stderr), struck or None


def _child(args, root, environ, fault, nth, files):
    os.chdir(root)
    os.environ.clear()
    os.environ.update(environ)
    sys.stdout, sys.stderr, struck = (file.open("w", buffering=1) for file in files)
    disk = _Disk(environ["SENSORGATE_HOME"], fault, nth, struck)
    disk.install()
    code = main(args)
    if fault == POWER_CUT:
        disk.lose_unsynced()
    os._exit(code)


class _Disk:
    def __init__(self, home, fault, nth, struck):
        self.home, self.fault, self.nth, self.struck = home, fault, nth, struck
        self.count = 0
        self.unsynced = {}

    def strikes(self, what):
        self.count += 1
        if self.count == self.nth:
            self.struck.write(json.dumps(what) + "\n")
        return self.count == self.nth or (self.fault == FILLS and self.count > self.nth)

    def go_wrong(self, error):
        if self.fault != POWER_CUT:
            raise error
        self.lose_unsynced()
        os._exit(_DIED)

    def lose_unsynced(self):
        self.nth, self.fault = 0, FAILS
        for descriptor, size_before in self.unsynced.values():
            os.ftruncate(descriptor, (size_before + os.fstat(descriptor).st_size) // 2)

    def file_step(self, *what):
        if self.strikes(what):
            self.go_wrong(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)))

    def store_step(self, statement):
        if statement.startswith((*_CHANGING, "COMMIT")) and self.strikes(statement[:40]):
            self.go_wrong(sqlite3.OperationalError("database or disk is full"))

    def holds(self, path):
        return isinstance(path, str | os.PathLike) and str(path).startswith(self.home)

    def install(self):
        disk, real_open = self, io.open

        def audit(event, args):
            writes = event in _AUDITED or (event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR))
            if writes and disk.holds(args[0]):
                disk.file_step(event, str(args[0]))

        class File(io.FileIO):
            cut_short = False

            def write(self, data):
                """As the kernel does it: a write that is cut short succeeds, and the next one fails."""
                if self.cut_short:
                    self.cut_short = False
                    disk.go_wrong(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)))
                if disk.strikes(("write", str(self.name))):
                    self.cut_short = True
                    return super().write(data[: len(data) // 2])
                return super().write(data)

        def open_(file, mode="r", *args, **options):
            if not disk.holds(file) or mode not in ("wb", "xb", "ab"):
                return real_open(file, mode, *args, **options)
            raw = File(file, mode)
            status = os.fstat(raw.fileno())
            disk.unsynced[status.st_ino] = os.dup(raw.fileno()), status.st_size
            return io.BufferedWriter(raw)

        def sync(descriptor):
            disk.file_step("sync")
            disk.unsynced.pop(os.fstat(descriptor).st_ino, None)

        class Connection(sqlite3.Connection):
            def execute(self, statement, *values):
                disk.store_step(statement)
                return super().execute(statement, *values)

            def executemany(self, statement, values):
                disk.store_step(statement)
                return super().executemany(statement, values)

            def executescript(self, script):
                disk.store_step(script)
                return super().executescript(script)

            def __exit__(self, kind, *rest):
                try:
                    disk.store_step("" if kind else "COMMIT")
                except sqlite3.Error:
                    self.rollback()
                    raise
                return super().__exit__(kind, *rest)

        sys.addaudithook(audit)
        builtins.open = io.open = open_
        os.fsync = sync
        sqlite3.connect = partial(sqlite3.connect, factory=Connection)
