"""A service's spool: one private SQLite database, whose commits survive a power cut."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from hushtally.shared.errors import HushtallyError

# Where SQLite cannot use a log it quietly keeps a journal, whose commits need EXTRA to be durable.
_PRAGMAS = ("journal_mode = WAL", "synchronous = EXTRA", "fullfsync = ON", "secure_delete = ON")
# Ids change pages all over their index, so cache more, and empty the log less often.
_TUNING = ("cache_size = -16000", "wal_autocheckpoint = 8000")


class SpoolError(HushtallyError):
    """The spool cannot be opened or written."""


class SpoolDatabase:
    """Its folder belongs to one process at a time. `schema` makes the tables of a new one."""

    def __init__(self, path: Path, schema: str, version: int, owner: str) -> None:
        self.path = path
        folder = path.parent
        with self.explained():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = FileLock(folder / "lock", timeout=0, mode=0o600, thread_local=False)
            try:
                self._lock.acquire()
            except Timeout:
                message = f"{folder} is in use by another {owner}. Give each its own --spool."
                raise SpoolError(message) from None
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
            self.connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            (found,) = self.connection.execute("PRAGMA user_version").fetchone()
            if found not in (0, version):
                self.close()
                raise SpoolError(f"The spool {path} has format {found}, from a later Hushtally.")
            for pragma in (*_PRAGMAS, *_TUNING):
                self.connection.execute(f"PRAGMA {pragma}")
            if found == 0:
                script = f"BEGIN; {schema} PRAGMA user_version = {version}; COMMIT;"
                self.connection.executescript(script)

    def empty_log(self) -> None:
        """The write-ahead log holds reports in order of arrival."""
        with self.explained():
            self.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self.connection.close()
        self._lock.release()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.undone_on_failure():
            self.connection.execute("BEGIN IMMEDIATE")
            yield
            self.connection.execute("COMMIT")

    @contextmanager
    def undone_on_failure(self, forget: Callable[[], None] = lambda: None) -> Iterator[None]:
        """`forget` drops what the caller keeps in memory of the writes that were undone."""
        try:
            with self.explained():
                yield
        except Exception:
            with suppress(sqlite3.Error):
                self.connection.rollback()
            forget()
            raise

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            raise SpoolError(f"The spool {self.path} cannot be used: {cause}.") from None
