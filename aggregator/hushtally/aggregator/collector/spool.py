"""Where reports are durable until they are in the store. Specified in docs/collector.md.

A report is given to a named file as it is spooled, so writing that file again after a crash
replaces it with the same rows.
"""

import json
import os
import secrets
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from hushtally.aggregator.collector.catalog import LONGEST_PERIOD_DAYS
from hushtally.aggregator.collector.checking import CheckedUpload, Destination
from hushtally.aggregator.collector.seen_ids import SeenIds
from hushtally.aggregator.reports.writing import FileKey, rows_per_group
from hushtally.shared.errors import HushtallyError
from hushtally.shared.upload import MAX_DAYS_LATE

SPOOL_FORMAT = 1
DATABASE = "spool.sqlite3"
ID_DAYS = LONGEST_PERIOD_DAYS + MAX_DAYS_LATE + 7
"""An id is kept this long from its period's first day: a week longer than any report is taken."""

_SCHEMA = f"""
    BEGIN;
    CREATE TABLE seen (period TEXT, id BLOB, PRIMARY KEY (period, id)) WITHOUT ROWID;
    CREATE TABLE files (number INTEGER PRIMARY KEY, name TEXT NOT NULL, width INTEGER NOT NULL,
        metric TEXT NOT NULL, fingerprint TEXT NOT NULL, parameters TEXT NOT NULL,
        period TEXT NOT NULL);
    CREATE TABLE pieces (file INTEGER NOT NULL, segments TEXT NOT NULL, records BLOB NOT NULL);
    CREATE INDEX pieces_by_file ON pieces (file);
    PRAGMA user_version = {SPOOL_FORMAT};
    COMMIT;
"""
# Where SQLite cannot use a log it quietly keeps a journal, whose commits need EXTRA to be durable.
_PRAGMAS = ("journal_mode = WAL", "synchronous = EXTRA", "fullfsync = ON", "secure_delete = ON")
# A merge of ids changes pages all over their index, so cache more, and empty the log less often.
_TUNING = ("cache_size = -16000", "wal_autocheckpoint = 8000")


class SpoolError(HushtallyError):
    """The spool cannot be opened or written."""


class SpooledFile(NamedTuple):
    number: int
    name: str
    width: int
    key: FileKey


class Staged(NamedTuple):
    uploads: int
    reports: dict[str, int]
    """By metric."""


@dataclass
class _FillingFile:
    number: int
    room: int


class Spool:
    """One caller at a time, from any thread. Only `pieces_of` may run alongside."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / DATABASE
        self._filling: dict[FileKey, _FillingFile] = {}
        self.has_full_file = False
        with self._explained():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = FileLock(folder / "lock", timeout=0, mode=0o600, thread_local=False)
            try:
                self._lock.acquire()
            except Timeout:
                message = f"{folder} is in use by another collector. Give each its own --spool."
                raise SpoolError(message) from None
            os.close(os.open(self._path, os.O_CREAT | os.O_RDWR, 0o600))
            self._database = _open(self._path)
            self._seen = SeenIds(self._database)

    def stage(self, uploads: Sequence[CheckedUpload]) -> Staged:
        """Add the uploads that are not retries. None is durable before `commit`."""
        with self._undone_on_failure():
            self._database.execute("BEGIN IMMEDIATE")
            new = self._seen.add_new(uploads)
            pieces: dict[Destination, list[bytes]] = defaultdict(list)
            for upload in new:
                for destination, record in upload.records:
                    pieces[destination].append(record)
            reports: dict[str, int] = defaultdict(int)
            for destination, records in pieces.items():
                self._add(destination, records)
                reports[destination.key.metric] += len(records)
            return Staged(len(new), reports)

    def commit(self) -> None:
        with self._undone_on_failure():
            if self._seen.needs_merge:
                self._seen.merge()
            self._database.execute("COMMIT")

    def finished_files(self, *, finish_all: bool) -> list[SpooledFile]:
        """Files that will get no more reports: full ones, and all from before a restart."""
        if finish_all:
            self._filling.clear()
        self.has_full_file = False
        filling = {file.number for file in self._filling.values()}
        with self._explained():
            rows = self._database.execute("SELECT * FROM files ORDER BY name").fetchall()
        return [
            SpooledFile(number, name, width, FileKey(*key))
            for number, name, width, *key in rows
            if number not in filling
        ]

    def pieces_of(self, file: SpooledFile) -> Iterator[tuple[str, bytes]]:
        """The segments, as JSON, and the joined records of each piece."""
        with self._explained(), closing(sqlite3.connect(self._path)) as reader:
            query = "SELECT segments, records FROM pieces WHERE file = ?"
            yield from reader.execute(query, (file.number,))

    def remove(self, file: SpooledFile) -> None:
        with self._undone_on_failure():
            self._database.execute("BEGIN IMMEDIATE")
            self._database.execute("DELETE FROM pieces WHERE file = ?", (file.number,))
            self._database.execute("DELETE FROM files WHERE number = ?", (file.number,))
            self._database.execute("COMMIT")

    def tidy(self, today: date) -> None:
        """Forget old ids, and empty the log, which holds drained reports in order of arrival."""
        with self._undone_on_failure():
            self._database.execute("BEGIN IMMEDIATE")
            self._seen.merge()
            self._seen.forget_before(today - timedelta(days=ID_DAYS))
            self._database.execute("COMMIT")
            self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._database.close()
        self._lock.release()

    def _add(self, destination: Destination, records: list[bytes]) -> None:
        file = self._filling.get(destination.key) or self._start_file(destination)
        self._database.execute(
            "INSERT INTO pieces VALUES (?, ?, ?)",
            (file.number, json.dumps(dict(destination.segments)), b"".join(records)),
        )
        file.room -= len(records)
        if file.room <= 0:
            del self._filling[destination.key]
            self.has_full_file = True

    def _start_file(self, destination: Destination) -> _FillingFile:
        width = destination.width
        (number,) = self._database.execute(
            "SELECT coalesce(max(number), 0) + 1 FROM files"
        ).fetchone()
        self._database.execute(
            "INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?)",
            (number, secrets.token_hex(16), width, *destination.key),
        )
        self._filling[destination.key] = file = _FillingFile(number, rows_per_group(width))
        return file

    @contextmanager
    def _undone_on_failure(self) -> Iterator[None]:
        try:
            with self._explained():
                yield
        except Exception:
            # Files that this transaction started are gone with it.
            self._filling.clear()
            self._seen.roll_back()
            with suppress(sqlite3.Error):
                self._database.rollback()
            raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            raise SpoolError(f"The spool {self._path} cannot be used: {cause}.") from None


def _open(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    (found,) = database.execute("PRAGMA user_version").fetchone()
    if found not in (0, SPOOL_FORMAT):
        database.close()
        raise SpoolError(f"The spool {path} has format {found}, from a later Hushtally.")
    for pragma in (*_PRAGMAS, *_TUNING):
        database.execute(f"PRAGMA {pragma}")
    if found == 0:
        database.executescript(_SCHEMA)
    return database
