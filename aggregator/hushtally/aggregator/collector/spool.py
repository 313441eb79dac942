"""Where reports are durable until they are in the store. Specified in docs/reference/storage.md.

A report is given to a named file as it is spooled, so writing that file again after a crash
replaces it with the same rows. A piece is the reports of one file and one set of segments that
came in one commit.
"""

import json
import secrets
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from hushtally.aggregator.collector.checking import COHORT_BYTES, CheckedUpload, Destination
from hushtally.aggregator.collector.claims import digest_of
from hushtally.aggregator.reports.writing import FileKey, rows_per_group
from hushtally.aggregator.service.database import SpoolDatabase

SPOOL_FORMAT = 1
DATABASE = "spool.sqlite3"

_SCHEMA = """
    CREATE TABLE files (number INTEGER PRIMARY KEY, name TEXT NOT NULL, width INTEGER NOT NULL,
        metric TEXT NOT NULL, fingerprint TEXT NOT NULL, parameters TEXT NOT NULL,
        period TEXT NOT NULL);
    CREATE TABLE pieces (file INTEGER NOT NULL, segments TEXT NOT NULL, records BLOB NOT NULL);
    CREATE INDEX pieces_by_file ON pieces (file);
"""
# Still format 1: an earlier release ignores these, and the trigger follows its deletes too.
_ADDITIONS = """
    BEGIN;
    CREATE TABLE IF NOT EXISTS digests (piece INTEGER PRIMARY KEY, digests BLOB NOT NULL);
    CREATE TRIGGER IF NOT EXISTS erase_digests AFTER DELETE ON pieces BEGIN
        DELETE FROM digests WHERE piece = old.rowid; END;
    CREATE TABLE IF NOT EXISTS collector AS SELECT lower(hex(randomblob(16))) AS name;
    COMMIT;
"""


class SpooledFile(NamedTuple):
    number: int
    name: str
    width: int
    key: FileKey


class Staged(NamedTuple):
    """What was new in a transaction."""

    uploads: int
    reports: dict[str, int]
    """By metric."""


@dataclass
class _FillingFile:
    number: int
    room: int


class Spool(SpoolDatabase):
    """One caller at a time, from any thread. Only `pieces_of` may run alongside."""

    def __init__(self, folder: Path) -> None:
        self._filling: dict[FileKey, _FillingFile] = {}
        self.has_full_file = False
        super().__init__(folder / DATABASE, _SCHEMA, SPOOL_FORMAT, "collector")
        with self._explained():
            self._database.executescript(_ADDITIONS)
            (self.name,) = self._database.execute("SELECT name FROM collector").fetchone()

    def stage(self, uploads: Sequence[CheckedUpload]) -> Staged:
        """Add the uploads that are not retries. None is durable before `commit`."""
        with self._staging(uploads) as new:
            pieces: dict[Destination, list[bytes]] = defaultdict(list)
            sealed: dict[Destination, list[tuple[bytes, bytes]]] = defaultdict(list)
            for upload in new:
                for destination, record in upload.records:
                    if upload.was_sealed:
                        sealed[destination].append((digest_of(upload.id), record))
                    else:
                        pieces[destination].append(record)
            reports: dict[str, int] = defaultdict(int)
            for destination, records in pieces.items():
                reports[destination.key.metric] += self._add(destination, b"".join(records))
            for destination, pairs in sealed.items():
                reports[destination.key.metric] += self._add_sealed(destination, pairs)
            return Staged(len(new), reports)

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

    def pieces_of(self, file: SpooledFile) -> Iterator[tuple[str, bytes, bytes | None]]:
        """Each piece's segments as JSON, its joined records, and if sealed a digest for each."""
        with self._explained(), closing(sqlite3.connect(self._path)) as reader:
            query = """SELECT segments, records, digests
                FROM pieces LEFT JOIN digests ON piece = pieces.rowid WHERE file = ?"""
            yield from reader.execute(query, (file.number,))

    def remove(self, file: SpooledFile) -> None:
        with self._transaction():
            self._database.execute("DELETE FROM pieces WHERE file = ?", (file.number,))
            self._database.execute("DELETE FROM files WHERE number = ?", (file.number,))

    def _add(self, destination: Destination, records: bytes) -> int:
        file = self._filling.get(destination.key) or self._start_file(destination)
        self._database.execute(
            "INSERT INTO pieces VALUES (?, ?, ?)",
            (file.number, json.dumps(dict(destination.segments)), records),
        )
        count = len(records) // (COHORT_BYTES + destination.width)
        file.room -= count
        if file.room <= 0:
            del self._filling[destination.key]
            self.has_full_file = True
        return count

    def _add_sealed(self, destination: Destination, pairs: list[tuple[bytes, bytes]]) -> int:
        size = COHORT_BYTES + destination.width
        count = self._add(destination, b"".join(records for _, records in pairs))
        digests = b"".join(digest * (len(records) // size) for digest, records in pairs)
        self._database.execute("INSERT INTO digests VALUES (last_insert_rowid(), ?)", (digests,))
        return count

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

    def _roll_back(self) -> None:
        super()._roll_back()
        self._filling.clear()  # Files that the transaction started are gone with it.
