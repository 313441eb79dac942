"""One run of the app, and how other processes can tell that it is still going."""

import os
import sys
from contextlib import suppress

_PREFIX, _SUFFIX = "hushtally-run-", ".lock"


class AppRun:
    """A run holds a file lock while reports wait for its end. A killed process loses its lock.

    Files are locked and tested only within a transaction, so no two processes do it at once.
    """

    def __init__(self, folder: str) -> None:
        self.id = os.urandom(8).hex()
        self.is_ending = False
        self._folder = folder
        self._process = os.getpid()
        self._descriptor: int | None = None

    @property
    def is_awaited(self) -> bool:
        return self._descriptor is not None

    def has_ended(self, run_id: str, ending: bool) -> bool:
        """Whether this run, or another, has ended.

        `ending` is what `is_ending` was before the step saved its records, so that none is missed.
        """
        if run_id == self.id:
            if not ending:
                self._lock()
                return False
            self._unlock()
            # A forked child ends the run only if it is the last, as after a daemon's fork.
            if os.getpid() == self._process:
                with suppress(OSError):
                    os.remove(self._path(run_id))
                return True
        return self._remove_if_unlocked(run_id)

    def release(self) -> None:
        """No report waits for this run any more."""
        if self.is_awaited:
            self._unlock()
            self._remove_if_unlocked(self.id)

    def _lock(self) -> None:
        if self.is_awaited:
            return
        # Without a lock, another process may only send this run's reports early.
        with suppress(OSError):
            for name in os.listdir(self._folder):
                if name.startswith(_PREFIX) and name.endswith(_SUFFIX):
                    self._remove_if_unlocked(name[len(_PREFIX) : -len(_SUFFIX)])
            flags = os.O_CREAT | os.O_RDWR
            self._descriptor = os.open(self._path(self.id), flags, 0o600)
            if sys.platform != "win32":  # There, a file that is open cannot be removed.
                import fcntl

                fcntl.flock(self._descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)

    def _unlock(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def _remove_if_unlocked(self, run_id: str) -> bool:
        try:
            if sys.platform != "win32":
                import fcntl

                with open(self._path(run_id), "r+b") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.remove(self._path(run_id))
        except OSError as error:
            return isinstance(error, FileNotFoundError)
        return True

    def _path(self, run_id: str) -> str:
        return os.path.join(self._folder, _PREFIX + run_id + _SUFFIX)
