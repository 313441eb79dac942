"""Random jitter for waits, and daemon threads, which never keep the app from exiting."""

import os
import threading
from collections.abc import Callable

from hushtally.client.randomness import uniform_below

_JITTER_STEPS = 1 << 16
_FIRST_PROCESS = os.getpid()


def jittered(seconds: float) -> float:
    """Uniform from half of the time to all of it. `random` is not used, as apps may seed it."""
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
