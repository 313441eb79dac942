"""Progress on standard error, for work that turns out to be long."""

import sys
from typing import Any

from tqdm import tqdm

_QUIET_SECONDS = 2
_TERMINAL_INTERVAL_SECONDS = 0.2
_LOG_INTERVAL_SECONDS = 5


class _LogLines(tqdm):  # type: ignore[misc]
    """Whole lines, since a log cannot redraw one."""

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        if msg is None:  # Otherwise tqdm wants to erase the bar.
            print(self, file=self.fp, flush=True)
        return False


def progress_bar(title: str, total: int | None, unit: str, *, show: bool = True) -> Any:
    """A context manager with `update(steps)`. A terminal gets a bar, and a log occasional lines."""
    is_terminal = sys.stderr.isatty()
    return (tqdm if is_terminal else _LogLines)(
        desc=title,
        total=total,
        unit=f" {unit}",
        unit_scale=total is not None and total > 10_000,
        file=sys.stderr,
        disable=not show,
        leave=False,
        delay=_QUIET_SECONDS,
        mininterval=_TERMINAL_INTERVAL_SECONDS if is_terminal else _LOG_INTERVAL_SECONDS,
        ncols=None if is_terminal else 0,  # With no width, tqdm gives the figures alone.
    )
