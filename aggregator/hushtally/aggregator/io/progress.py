"""Progress on standard error, for work that turns out to be long."""

import sys
from typing import Any

from tqdm import tqdm

_QUIET_SECONDS = 2
_LOG_INTERVAL_SECONDS = 10


def progress_bar(title: str, total: int | None, unit: str, *, show: bool = True) -> Any:
    """A context manager with `update(steps)`. In a log it writes seldom."""
    return tqdm(
        desc=title,
        total=total,
        unit=f" {unit}",
        unit_scale=total is not None and total > 10_000,
        file=sys.stderr,
        disable=not show,
        leave=False,
        delay=_QUIET_SECONDS,
        mininterval=0.2 if sys.stderr.isatty() else _LOG_INTERVAL_SECONDS / 2,
        maxinterval=_LOG_INTERVAL_SECONDS,
    )
