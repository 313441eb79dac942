"""A lock between processes, in a folder on local disk or in an object store."""

import random
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock

from hushtally.aggregator.io.locations import Location
from hushtally.shared.errors import HushtallyError

LEASE_SECONDS = 30.0
_RENEWALS_PER_LEASE = 6
_POLL_SECONDS = 0.5


class BusyError(HushtallyError):
    """Another process held a lock for longer than this one would wait."""


class _Lease:
    """On S3, where Arrow has no conditional write: post a claim, then look for others.

    Of two claimants, the later one always sees the earlier. Ages are on the server's clock.
    """

    def __init__(self, folder: Location) -> None:
        self._claim = folder / "leases" / secrets.token_hex(8)
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)

    def acquire(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while not self._try_to_claim():
            if time.monotonic() >= deadline:
                raise TimeoutError
            # Random, so that two claims do not collide again and again.
            time.sleep(_POLL_SECONDS * random.uniform(0.2, 2))
        self._renewer.start()

    def _try_to_claim(self) -> bool:
        self._post()
        now = self._claim.info().mtime
        others = [i for i in self._claim.parent.children() if i.base_name != self._claim.name]
        if any((now - info.mtime).total_seconds() < LEASE_SECONDS for info in others):
            self._claim.remove()
            return False
        for lapsed in others:
            (self._claim.parent / lapsed.base_name).remove()
        return True

    def release(self) -> None:
        self._released.set()
        self._renewer.join()
        with suppress(OSError):  # It lapses by itself.
            self._claim.remove()

    def _post(self) -> None:
        self._claim.filesystem.open_output_stream(self._claim.path).close()

    def _renew(self) -> None:
        while not self._released.wait(LEASE_SECONDS / _RENEWALS_PER_LEASE):
            with suppress(OSError):
                self._post()


@contextmanager
def exclusive(
    folder: Location, wait_seconds: float, busy: str, on_wait: Callable[[], None] = lambda: None
) -> Iterator[None]:
    """`busy` is the message of the BusyError. `on_wait` is called once, if there is a wait."""
    lock = FileLock((folder / "lock").path) if folder.is_local else _Lease(folder)
    try:
        try:
            lock.acquire(0)
        except TimeoutError:
            if wait_seconds:
                on_wait()
            lock.acquire(wait_seconds)
    except TimeoutError:
        raise BusyError(busy) from None
    try:
        yield
    finally:
        lock.release()
