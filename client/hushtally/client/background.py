"""Work that the app does not call for: delayed saves, regular flushes, and the step at exit."""

import os
import sys
import threading
import time
import weakref
from collections.abc import Callable
from functools import cache

from hushtally.client.delivery import Uploader, Verdict
from hushtally.client.device import Device
from hushtally.client.problems import LastingUploadError, Problems, UploadError
from hushtally.client.timing import jittered, start_thread

CLOSE_SECONDS = 2.0
SAVE_DELAY_SECONDS = 1.0
_FLUSH_SECONDS = 60.0


class Background:
    """It holds no reference to its client, so a client that is dropped can stop it."""

    _save_is_planned: bool

    def __init__(self, device: Device, uploader: Uploader, problems: Problems) -> None:
        self._device = device
        self._uploader = uploader
        self._problems = problems
        self._start_afresh()
        _running.add(self)

    def flush(self, seconds: float) -> tuple[int, UploadError | None]:
        """How many reports were delivered, and the last thing that went wrong."""
        give_up = time.monotonic() + seconds
        # Waiting for a flush on another thread lets close() see it through before the app exits.
        flushing, thread = self._flushing, threading.get_ident()
        if thread in self._callers:
            # A signal handler: the flush that it interrupted cannot go on until it returns.
            self._device.save()
            return 0, None
        try:
            self._callers.add(thread)
            if not flushing.acquire(timeout=seconds):
                return 0, None
            try:
                outcomes = self._device.flush(self._uploader, max(0.0, give_up - time.monotonic()))
            finally:
                flushing.release()
        finally:
            self._callers.discard(thread)
        problems = [outcome.problem for outcome in outcomes if outcome.problem]
        for category, message in self._device.status.problems.items():
            if not (problems and category == "upload"):  # That one is about to be a warning.
                self._problems.note(message)
        delivered = sum(outcome.verdict is Verdict.DELIVERED for outcome in outcomes)
        if delivered and not problems:
            self._problems.by_category.pop("upload", None)
        if problems and (lasting := self._device.status.problems.get("upload")):
            return delivered, LastingUploadError(lasting)
        return delivered, UploadError(problems[-1]) if problems else None

    def flush_regularly(self, interval: float) -> None:
        def repeat() -> None:
            while not self._stopped.is_set():
                self._problems.attempt(lambda: self._flush_or_raise(_FLUSH_SECONDS))
                self._stopped.wait(jittered(interval))

        start_thread(repeat)

    def start(self, work: Callable[[], object]) -> threading.Thread | None:
        """Do a step without making the caller wait, if a thread can be had."""
        thread = start_thread(lambda: self._problems.attempt(work))
        if thread is None:
            self._problems.attempt(work)
        return thread

    def save_soon(self) -> None:
        if not self._save_is_planned:
            self._save_is_planned = True
            if "multiprocessing.util" in sys.modules:
                _save_at_worker_exit(os.getpid())
            if not start_thread(self._save_after_delay):
                self._save_is_planned = False
                self._device.save()

    def stop(self) -> None:
        """After `close`, or in its place: at exit, or when the client is dropped."""
        self._stopped.set()
        device = self._device
        was_closed, device.run.is_ending = device.run.is_ending, True
        self._problems.attempt(device.leave)
        # A device that never runs again has no later flush.
        if device.sends_after_run and device.status.waiting and not was_closed:
            self._problems.attempt(lambda: self._flush_or_raise(CLOSE_SECONDS))

    def _flush_or_raise(self, seconds: float) -> None:
        if problem := self.flush(seconds)[1]:
            raise problem

    def _save_after_delay(self) -> None:
        stopped = self._stopped.wait(SAVE_DELAY_SECONDS)
        self._save_is_planned = False
        if not stopped:
            self._problems.attempt(self._device.save)

    def _start_afresh(self) -> None:
        """Also after a fork: threads are gone, and unsaved records are the parent's to save."""
        self._flushing = threading.Lock()
        self._callers: set[int] = set()
        self._stopped = threading.Event()
        self._save_is_planned = False
        self._device.buffer.reset()


_running: weakref.WeakSet[Background] = weakref.WeakSet()


@cache
def _save_at_worker_exit(process: int) -> None:
    """Once a process. Workers of `multiprocessing` run only its finalizers, and then os._exit."""
    from multiprocessing.util import Finalize

    Finalize(None, _save_all, exitpriority=0)


def _save_all() -> None:
    for background in list(_running):
        background._problems.attempt(background._device.finish_saving)


def _after_fork() -> None:
    for background in _running:
        background._start_afresh()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
