"""Keeping Python's signal handlers out of a transaction."""

import _thread
import sys
import threading
from collections.abc import Callable

from hushtally.client.problems import Result


def uninterrupted(work: Callable[[], Result]) -> Result:
    """Do the work off the main thread, where handlers run, and wait for it.

    A handler that used the client in the middle of a transaction would wait for a lock that the
    interrupted code holds. This way the transaction finishes while the handler waits.
    """
    if threading.get_ident() != threading.main_thread().ident or sys.is_finalizing():
        return work()
    results: list[Result] = []
    errors: list[BaseException] = []
    done = threading.Lock()
    done.acquire()

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)
        finally:
            done.release()

    try:
        _thread.start_new_thread(run, ())  # A third of the cost of a threading.Thread.
    except RuntimeError:
        run()
    try:
        done.acquire()
    except BaseException:
        # A handler that ends the app must not cut short the saving of its records.
        if not results and not errors:
            done.acquire()
        raise
    if errors:
        raise errors.pop()
    return results[0]
