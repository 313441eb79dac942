"""What goes wrong after set-up is logged, not raised into the app, and never holds a value."""

import sys
from collections.abc import Callable
from typing import TypeVar

from hushtally.shared.errors import HushtallyError

LOGGER = "hushtally.client"
_MOST_REMEMBERED = 100

Result = TypeVar("Result")


class ClientError(HushtallyError):
    """Something that a client could not do. Raised only with `strict=True`."""

    _category = "usage"
    _is_warning = True


class StateError(ClientError):
    """The state folder is damaged, locked or cannot be written, so nothing is sent."""

    _category = "state"


class UploadError(ClientError):
    """The collector could not be reached, or did not take a report."""

    _category = "upload"
    # Being offline is normal, and must not reach the terminal of an app with no logging.
    _is_warning = False


class LastingUploadError(UploadError):
    """Uploads fail in a way that will not pass by itself."""

    _is_warning = True


class Problems:
    def __init__(self) -> None:
        self.latest: str | None = None
        self.by_category: dict[str, str] = {}
        self._logged: set[str] = set()

    def attempt(self, action: Callable[[], Result], strict: bool = False) -> Result | None:
        """The action's result, or None if it failed."""
        try:
            return action()
        except Exception as error:
            problem = without_values(error)
        self.tell(problem, strict)
        return None

    def tell(self, problem: ClientError, strict: bool = False) -> None:
        """Call it outside `except`, or Python chains the original error to the one raised."""
        self.latest = self.by_category[problem._category] = str(problem)
        if strict:
            raise problem
        self.log(str(problem), problem._is_warning)

    def note(self, message: str) -> None:
        """Log a condition that no call caused. It never raises, even with `strict`."""
        if message not in self._logged:
            self.latest = message
            self.log(message, is_warning=False)

    def log(self, message: str, is_warning: bool) -> None:
        if message in self._logged:
            return
        if len(self._logged) >= _MOST_REMEMBERED:
            self._logged.clear()
        self._logged.add(message)
        if not is_warning and "logging" not in sys.modules:
            return  # Nobody can have asked for INFO.

        import logging  # Only problems need it, and apps count import time.

        level = logging.WARNING if is_warning else logging.INFO
        logging.getLogger(LOGGER).log(level, "Hushtally: %s", message)


def without_values(error: Exception) -> ClientError:
    """A copy with no traceback, and with no text that this package did not write."""
    if isinstance(error, ClientError):
        return type(error)(str(error))
    return ClientError(f"An unexpected {type(error).__name__} stopped the client's work.")
