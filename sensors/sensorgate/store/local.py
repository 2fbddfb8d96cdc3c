"""The embedded store: rows in SQLite and blobs in files, all in the state folder."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import RLock
from typing import TypeVar

from msgspec.structs import replace

from sensorgate.basics.errors import EngineError
from sensorgate.basics.serialization import Page, from_json, to_json
from sensorgate.model.ledger import JournalEntry
from sensorgate.model.round import Execution, Round
from sensorgate.model.round_key import ExecutionKey, RoundKey
from sensorgate.model.sensor_run import RunFilter, SensorRun
from sensorgate.store import cursor as cursors
from sensorgate.store.sqlite import connect
from sensorgate.system.state import make_folder, write_whole

T = TypeVar("T")

CACHE_BYTES = 128 * 1024 * 1024
_PAGE_BYTES = 4 * 1024 * 1024
_KEYS_PER_QUERY = 500
_APPEND = "INSERT OR IGNORE INTO journal VALUES (?, ?, ?, ?)"


class LocalStore:
    def __init__(self, home: Path) -> None:
        self.home = home
        self._lock = RLock()
        with self._translated():
            self._db = connect(make_folder(home) / "store.sqlite3")

    def open_round(self, draft: Round) -> Round:
        with self.transaction() as db:
            if stored := self._all(Round, "SELECT body FROM rounds WHERE round_id = ?", draft.round_id):
                return stored[0]
            place = (draft.key.stored_id, draft.stage)
            (last,) = db.execute(
                "SELECT max(number) FROM rounds WHERE execution_id = ? AND stage = ?", place
            ).fetchone()
            opened = replace(draft, number=(last or 0) + 1)
            execution = Execution(execution_id=draft.execution_id, started_at=draft.started_at)
            db.execute("INSERT OR IGNORE INTO executions VALUES (NULL, ?, ?)", (place[0], to_json(execution)))
            db.execute(
                "INSERT INTO rounds VALUES (?, ?, ?, ?, 1, ?)",
                (*place, opened.number, draft.round_id, to_json(opened)),
            )
            return opened

    def close_round(self, closed: Round, entry: JournalEntry | None) -> bool:
        body, entry_values = to_json(closed), _journal_values(entry) if entry else None
        with self.transaction() as db:
            pending = db.execute("SELECT 1 FROM rounds WHERE round_id = ? AND pending", (closed.round_id,)).fetchone()
            if not pending or (entry_values and not db.execute(_APPEND, entry_values).rowcount):
                return False
            db.execute("UPDATE rounds SET pending = 0, body = ? WHERE round_id = ?", (body, closed.round_id))
            return True

    def rounds(self, key: ExecutionKey) -> list[Round]:
        query = "SELECT body FROM rounds WHERE execution_id = ? AND stage = coalesce(?, stage) ORDER BY stage, number"
        return self._all(Round, query, key.stored_id, key.stage if isinstance(key, RoundKey) else None)

    def executions(self, limit: int, cursor: str | None) -> Page[Execution]:
        return self._page(Execution, "executions", {}, limit, cursor)

    def append(self, entry: JournalEntry) -> bool:
        values = _journal_values(entry)
        with self.transaction() as db:
            return db.execute(_APPEND, values).rowcount == 1

    def journal(self, key: RoundKey, after: int = 0) -> list[JournalEntry]:
        query = "SELECT body FROM journal WHERE execution_id = ? AND stage = ? AND sequence > ? ORDER BY sequence"
        return self._all(JournalEntry, query, key.stored_id, key.stage, after)

    def put_rows(self, rows: Sequence[SensorRun]) -> None:
        values = [
            (
                row.sensor_run_id,
                RoundKey.of(row).stored_id,
                row.stage,
                row.round,
                row.sensor_id,
                row.result,
                to_json(row),
            )
            for row in rows
        ]
        # Closing the round syncs the write-ahead log, and with it these rows.
        with self.transaction(durable=False) as db:
            db.executemany("INSERT OR IGNORE INTO sensor_runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", values)

    def round_rows(self, round_: Round) -> list[SensorRun]:
        query = "SELECT body FROM sensor_runs WHERE execution_id = ? AND stage = ? AND round = ?"
        return self._all(SensorRun, query, round_.key.stored_id, round_.stage, round_.number)

    def row(self, sensor_run_id: str) -> SensorRun | None:
        found = self._all(SensorRun, "SELECT body FROM sensor_runs WHERE sensor_run_id = ?", sensor_run_id)
        return found[0] if found else None

    def rows(self, where: RunFilter, limit: int, cursor: str | None) -> Page[SensorRun]:
        equal = {name: value for name in where.__struct_fields__ if (value := getattr(where, name)) is not None}
        return self._page(SensorRun, "sensor_runs", equal, limit, cursor)

    def put_blob(self, key: str, content: bytes) -> None:
        with self._translated():
            write_whole(self.blob_path(key), content)

    def blob(self, key: str) -> bytes | None:
        with self._translated():
            file = self.blob_path(key)
            return file.read_bytes() if file.is_file() else None

    def blob_path(self, key: str) -> Path:
        return self.home / "blobs" / key

    def cached(self, keys: Sequence[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        with self._translated():
            for start in range(0, len(keys), _KEYS_PER_QUERY):
                some = keys[start : start + _KEYS_PER_QUERY]
                found.update(
                    self._db.execute(f"SELECT key, body FROM cache WHERE key IN ({','.join('?' * len(some))})", some)
                )
        return found

    def put_cached(self, entries: Mapping[str, bytes]) -> None:
        with self.transaction(durable=False) as db:
            (end,) = db.execute("SELECT coalesce(max(end), 0) FROM cache").fetchone()
            values = []
            for key, body in entries.items():
                end += len(key) + len(body)
                values.append((end, key, body))
            db.executemany("INSERT OR REPLACE INTO cache VALUES (?, ?, ?)", values)
            db.execute("DELETE FROM cache WHERE end <= ?", (end - CACHE_BYTES,))

    def close(self) -> None:
        with self._translated():
            self._db.close()

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[sqlite3.Connection]:
        """Writes inside it, the store's own included, are committed together.

        It holds the lock that every other writer waits for. Unless `durable`, a power cut may undo it, whole.
        """
        with self._translated():
            if self._db.in_transaction:
                yield self._db
                return
            self._db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._db.execute("BEGIN IMMEDIATE")
            with self._db:
                yield self._db

    @contextmanager
    def _translated(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (sqlite3.Error, OSError) as error:
                corrupt = getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
                hint = "; store.sqlite3 is corrupt: restore it, or move it aside to start afresh" if corrupt else ""
                raise EngineError(f"cannot use the store in {self.home}: {error}{hint}") from error

    def _all(self, kind: type[T], query: str, *values: object) -> list[T]:
        with self._translated():
            return [from_json(body, kind) for (body,) in self._db.execute(query, values)]

    def _page(self, kind: type[T], table: str, equal: dict[str, str], limit: int, cursor: str | None) -> Page[T]:
        before = cursors.decode(cursor, int, (table, equal)) if cursor is not None else 2**62
        conditions = "".join(f" AND {column} = ?" for column in equal)
        query = f"SELECT position, body FROM {table} WHERE position < ?{conditions} ORDER BY position DESC LIMIT ?"
        items: list[T] = []
        size = 0
        with self._translated():
            for position, body in self._db.execute(query, (before, *equal.values(), limit + 1)):
                if len(items) == limit or size > _PAGE_BYTES:
                    return Page(items, cursors.encode(before, (table, equal)))
                items.append(from_json(body, kind))
                before, size = position, size + len(body)
        return Page(items)


def _journal_values(entry: JournalEntry) -> tuple[str, str, int, bytes]:
    return RoundKey.of(entry).stored_id, entry.stage, entry.sequence, to_json(entry)
