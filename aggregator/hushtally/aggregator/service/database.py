"""A service's spool: one private SQLite database, whose commits survive a power cut."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path

from filelock import FileLock, Timeout

from hushtally.aggregator.service.seen_ids import Identified, SeenIds
from hushtally.shared.errors import HushtallyError

# Without WAL support SQLite falls back to a journal, whose commits need EXTRA to be durable.
_PRAGMAS = ("journal_mode = WAL", "synchronous = EXTRA", "fullfsync = ON", "secure_delete = ON")
# Ids change pages all over their index, so cache more, and checkpoint less often.
_TUNING = ("cache_size = -16000", "wal_autocheckpoint = 8000")


class SpoolError(HushtallyError):
    """The spool cannot be opened or written."""


class SpoolDatabase:
    """The transactions and the ids that the collector's and the shuffler's spools both have.

    Its folder belongs to one process at a time. `schema` makes the tables of a new one.
    """

    def __init__(self, path: Path, schema: str, version: int, owner: str) -> None:
        self._path = path
        folder = path.parent
        with self._explained():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = FileLock(folder / "lock", timeout=0, mode=0o600, thread_local=False)
            try:
                self._lock.acquire()
            except Timeout:
                message = f"{folder} is in use by another {owner}. Give each its own --spool."
                raise SpoolError(message) from None
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
            self._database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            (found,) = self._database.execute("PRAGMA user_version").fetchone()
            if found not in (0, version):
                self.close()
                raise SpoolError(f"The spool {path} has format {found}, from a later Hushtally.")
            for pragma in (*_PRAGMAS, *_TUNING):
                self._database.execute(f"PRAGMA {pragma}")
            if found == 0:
                script = f"BEGIN; {schema} PRAGMA user_version = {version}; COMMIT;"
                self._database.executescript(script)
            self._seen = SeenIds(self._database)

    def commit(self) -> None:
        """Make what was staged durable."""
        with self._undone_on_failure():
            if self._seen.needs_merge:
                self._seen.merge()
            self._database.execute("COMMIT")

    def tidy(self, today: date) -> None:
        """Forget old ids, and empty the write-ahead log, which shows the order of arrival."""
        with self._transaction():
            self._seen.merge()
            self._seen.forget_expired(today)
        with self._explained():
            self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._database.close()
        self._lock.release()

    @contextmanager
    def _staging(self, uploads: Sequence[Identified]) -> Iterator[list[Identified]]:
        """Begins the transaction that `commit` ends, and gives the uploads that are not retries."""
        with self._undone_on_failure():
            self._database.execute("BEGIN IMMEDIATE")
            yield self._seen.add_new(uploads)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._undone_on_failure():
            self._database.execute("BEGIN IMMEDIATE")
            yield
            self._database.execute("COMMIT")

    @contextmanager
    def _undone_on_failure(self) -> Iterator[None]:
        try:
            with self._explained():
                yield
        except Exception:
            self._roll_back()
            raise

    def _roll_back(self) -> None:
        with suppress(sqlite3.Error):
            self._database.rollback()
        self._seen.roll_back()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            raise SpoolError(f"The spool {self._path} cannot be used: {cause}.") from None
