"""The device's private folder, and transactions on its database.

Specified in docs/explanation/client.md.
"""

import hashlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from types import ModuleType

from hushtally.client.encoder import SECRET_BYTES
from hushtally.client.folders import obstacle
from hushtally.client.problems import Result, StateError
from hushtally.client.schema import STATE_FORMAT, Database, add_missing_tables, create_tables
from hushtally.client.signals import uninterrupted

DATABASE = "state.sqlite3"
IN_USE = "in-use"
"""Written once the database has a secret, so that a lost database is not taken for a new one."""
OPTED_OUT = "opted-out"
"""A file of its own, so that a locked or damaged database cannot get in the way of opting out."""
OPTED_IN = "opted-in"

LOCK_WAIT_SECONDS = 1.0

# A charge must outlive a power cut before its report leaves: EXTRA also syncs the journal's
# removal, which is the commit, and fullfsync makes macOS empty the drive's cache.
_PRAGMAS = ("synchronous = EXTRA", "fullfsync = ON", "secure_delete = ON")

# SQLite's locks do not survive a fork, so no connection is open while one happens.
_connection_lock = threading.RLock()


def _renew_connection_lock() -> None:
    global _connection_lock
    _connection_lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: _connection_lock.acquire(),
        after_in_parent=lambda: _connection_lock.release(),
        after_in_child=_renew_connection_lock,
    )


class State:
    def __init__(self, folder: str) -> None:
        expanded = os.path.expanduser(folder)
        self._obstacle = obstacle(folder, expanded)
        self.folder = expanded if self._obstacle else os.path.abspath(expanded)
        self._checked = False

    @property
    def exists(self) -> bool:
        return self._has(IN_USE) or self._has(DATABASE)

    @property
    def opted_out(self) -> bool:
        return self._has(OPTED_OUT)

    @property
    def opted_in(self) -> bool:
        return self._has(OPTED_IN)

    def store_opt_in(self) -> None:
        with self._explained():
            self._make_folder()
            self._make_marker(OPTED_IN)

    def store_opt_out(self) -> None:
        with self._explained():
            self._make_folder()
            self._make_marker(OPTED_OUT)

    def remove_opt_out(self) -> None:
        if self.opted_out:
            with self._explained(), suppress(FileNotFoundError):
                os.remove(self._path(OPTED_OUT))

    def check_folder(self) -> None:
        if self._obstacle:
            raise self._error(self._obstacle)

    def run(self, work: Callable[[Database], Result], wait: float = LOCK_WAIT_SECONDS) -> Result:
        """One transaction: all or nothing, durable on return, one at a time across processes."""
        sqlite = self._sqlite()
        return uninterrupted(lambda: self._transact(sqlite, work, wait))

    def wait_until_idle(self) -> None:
        """Let a transaction on another thread finish, since the end of the process would not."""
        if _connection_lock.acquire(timeout=LOCK_WAIT_SECONDS):
            _connection_lock.release()

    def secret(self, database: Database) -> bytes:
        secret, checksum = database.execute("SELECT secret, checksum FROM device").fetchone()
        if not isinstance(secret, bytes) or hashlib.sha256(secret).digest() != checksum:
            raise self._error("its secret is damaged")
        return secret

    def _sqlite(self) -> ModuleType:
        try:
            import sqlite3
        except ImportError:
            raise self._error("this Python was built without sqlite3") from None
        return sqlite3

    def _transact(
        self, sqlite: ModuleType, work: Callable[[Database], Result], wait: float
    ) -> Result:
        give_up = time.monotonic() + wait
        if not _connection_lock.acquire(timeout=wait):
            raise self._error("another thread is holding it")
        try:
            with self._explained(), closing(self._connect(sqlite, give_up)) as database:
                for pragma in _PRAGMAS:
                    database.execute(f"PRAGMA {pragma}")
                database.execute("BEGIN IMMEDIATE")
                if not self._checked:
                    self._create_or_check(database)
                result = work(database)
                database.execute("COMMIT")
                self._checked = True
                return result
        except sqlite.Error as error:
            raise self._error(str(error)) from None
        finally:
            _connection_lock.release()

    def _connect(self, sqlite: ModuleType, give_up: float) -> Database:
        # The marker is looked for first: another process may be making both right now.
        was_used = self._checked or self._has(IN_USE)
        if not self._has(DATABASE):
            if was_used:
                raise self._error(f"{DATABASE} is missing")
            self._make_folder()
            self._make_private_file(DATABASE)
        wait = max(0.0, give_up - time.monotonic())
        database: Database = sqlite.connect(
            self._path(DATABASE), timeout=wait, isolation_level=None
        )
        return database

    def _create_or_check(self, database: Database) -> None:
        (found,) = database.execute("PRAGMA user_version").fetchone()
        if found == 0 and not self._has(IN_USE):
            create_tables(database)
            secret = os.urandom(SECRET_BYTES)
            database.execute(
                "INSERT INTO device (secret, checksum) VALUES (?, ?)",
                (secret, hashlib.sha256(secret).digest()),
            )
            database.execute("COMMIT")
            database.execute("BEGIN IMMEDIATE")
        elif found > STATE_FORMAT:
            raise self._error(f"it has format {found}, from a later version of Hushtally")
        elif found != STATE_FORMAT or database.execute("PRAGMA quick_check").fetchone() != ("ok",):
            raise self._error(f"{DATABASE} is damaged")
        self.secret(database)
        if not self._has(IN_USE):
            self._make_marker(IN_USE)
        add_missing_tables(database)

    def _make_folder(self) -> None:
        self.check_folder()
        os.makedirs(self.folder, mode=0o700, exist_ok=True)
        # A folder that holds other things is not ours to change. The files are private anyway.
        if not os.listdir(self.folder):
            with suppress(PermissionError):
                os.chmod(self.folder, 0o700)

    def _make_private_file(self, name: str) -> None:
        with suppress(FileExistsError):
            os.close(os.open(self._path(name), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))

    def _make_marker(self, name: str) -> None:
        self._make_private_file(name)
        if sys.platform != "win32":  # Windows cannot open a folder.
            descriptor = os.open(self.folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def _has(self, name: str) -> bool:
        return not self._obstacle and os.path.lexists(self._path(name))

    def _path(self, name: str) -> str:
        return os.path.join(self.folder, name)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._error(error.strerror or type(error).__name__) from None

    def _error(self, cause: str) -> StateError:
        return StateError(f"The state in {self.folder} cannot be used: {cause}. Nothing is sent.")
