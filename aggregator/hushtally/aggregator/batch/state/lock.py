"""One `run` or `prune` at a time for each output folder.

Counts are right without this (see manifest.py). It spares double work, and keeps a slow run from
publishing over a newer one.
"""

import logging
from contextlib import AbstractContextManager

from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.io.lock import exclusive

log = logging.getLogger(__name__)


def locked(state: Location, wait_seconds: float) -> AbstractContextManager[None]:
    return exclusive(
        state,
        wait_seconds,
        f"Another run is still at work in {state.parent}. Raise --wait.",
        lambda: log.warning("Waiting for another run in %s to end.", state.parent),
    )
