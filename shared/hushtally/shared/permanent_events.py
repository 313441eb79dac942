"""The warning for an event with permanent noise, which hides little about when it happened."""

import os
import sys
from collections.abc import Iterable
from functools import lru_cache

from hushtally.shared.metric import Metric

PERMANENT_EVENT = (
    'keep = "any" records an event, but with permanent noise a period with the event stands out '
    "from the device's usual report. Set memoize = false."
)

_INSTALL_FOLDERS = {"site-packages", "dist-packages"}


def is_permanent_event(metric: Metric) -> bool:
    return metric.keep == "any" and metric.memoize and not metric.retired


def warn_of_permanent_events(metrics: Iterable[Metric], source: str) -> None:
    if names := [metric.name for metric in metrics if is_permanent_event(metric)]:
        _warn_once(source, ", ".join(names))


@lru_cache(maxsize=64)
def _warn_once(source: str, names: str) -> None:
    import logging  # Only this warning needs it, and apps count import time.

    logger = logging.getLogger("hushtally.metrics")
    # With no handler, Python prints to the terminal. An installed app's users cannot act on that.
    if logger.hasHandlers() or not _is_installed(source):
        logger.warning("%s: %s: %s", source, names, PERMANENT_EVENT)


def _is_installed(source: str) -> bool:
    """Whether the file is part of a frozen app, an archive or an installed package."""
    folders = os.path.abspath(source).split(os.sep)
    in_package = not _INSTALL_FOLDERS.isdisjoint(folders)
    return getattr(sys, "frozen", False) or in_package or not os.path.isfile(source)
