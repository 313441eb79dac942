"""Waits that devices do not share, and work on threads that never keep the host from exiting."""

import os
import threading
from collections.abc import Callable

from hushtally.client.randomness import uniform_below

_JITTER_STEPS = 1 << 16
_FIRST_PROCESS = os.getpid()


def jittered(seconds: float) -> float:
    """From half of the time to all of it. The host's `random` is left alone: it may be seeded."""
    return seconds * (1 + uniform_below(_JITTER_STEPS, os.urandom) / _JITTER_STEPS) / 2


def is_forked_child() -> bool:
    return os.getpid() != _FIRST_PROCESS


def start_thread(work: Callable[[], object]) -> threading.Thread | None:
    """None if Python will start no thread, as while it shuts down."""
    thread = threading.Thread(target=work, name="hushtally", daemon=True)
    try:
        thread.start()
    except RuntimeError:
        return None
    return thread
