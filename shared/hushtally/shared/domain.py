"""The values that a metric can take, and how anything an app records becomes one of them."""

import math
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Hashable
from decimal import Decimal
from enum import Enum
from functools import cached_property
from numbers import Number, Real

from hushtally.shared.frozen import Frozen

Value = Hashable

NONE = "(none)"
"""Stands for None in every domain, and names its row in results."""
OTHER = "(other)"

MAX_TEXT_LENGTH = 4096
# Unicode's White_Space, spelled out because languages disagree on what trimming removes.
_WHITE_SPACE = (
    "\t\n\v\f\r \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000"
)


def normalize_text(text: str) -> str:
    """Trimmed NFC text of bounded length, which UTF-8 can always encode."""
    text = str.strip(text, _WHITE_SPACE)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text[:MAX_TEXT_LENGTH])
        text = text.encode("utf-8", "replace").decode()
    elif len(text) <= MAX_TEXT_LENGTH:
        return text
    return text[:MAX_TEXT_LENGTH].rstrip(_WHITE_SPACE)


def text_of(recorded: object) -> str:
    """Text, UTF-8 bytes or a number as normalised text. All else is NONE."""
    if isinstance(recorded, str):
        return normalize_text(recorded)
    if isinstance(recorded, bytes):
        return normalize_text(recorded.decode("utf-8", "replace"))
    return str(recorded) if isinstance(recorded, Number) else NONE


def real_of(recorded: object) -> float:
    """The nearest double, which may be infinite. NaN for all that is not a real number."""
    if type(recorded) is float:
        return recorded + 0.0
    if isinstance(recorded, Enum):
        recorded = recorded.value
    if isinstance(recorded, bool) or not isinstance(recorded, Real | Decimal):
        return math.nan
    try:
        return float(recorded) + 0.0  # Adding turns minus zero into zero.
    except OverflowError:
        return -math.inf if recorded < 0 else math.inf


class Domain(Frozen, ABC):
    @property
    def size(self) -> int | None:
        """How many values can draw permanent noise, NONE among them. None if unbounded."""
        return None

    @property
    def cells(self) -> int:
        """How many columns of a population file one value takes."""
        return 1

    def normalize(self, recorded: object) -> Value:
        """Never raises: whether a device reports must not depend on its value."""
        try:
            if type(recorded) is not str and isinstance(recorded, Enum):
                recorded = recorded.value
            return NONE if recorded is None else self._normalize(recorded)
        except Exception:
            return NONE

    @abstractmethod
    def _normalize(self, recorded: object) -> Value: ...

    def holds(self, recorded: object) -> bool:
        """Whether this is one of the domain's values, and not replaced by NONE or OTHER."""
        return self.normalize(recorded) != NONE

    def has_right_type(self, recorded: object) -> bool:
        """False for anything but None that would be reported as None."""
        is_none = recorded is None or (isinstance(recorded, str) and recorded == NONE)
        return is_none or self.normalize(recorded) != NONE

    def parameters(self) -> dict[str, object]:
        """What the fingerprint must cover."""
        return {}


class Texts(Domain):
    def normalize(self, recorded: object) -> Value:
        return normalize_text(recorded) if type(recorded) is str else super().normalize(recorded)

    def _normalize(self, recorded: object) -> str:
        return text_of(recorded)


class Listed(Domain):
    """A domain whose values can all be named. NONE is the last."""

    labels: tuple[str, ...]

    @cached_property
    def index(self) -> dict[Value, int]:
        return {label: index for index, label in enumerate(self.labels)}

    @property
    def size(self) -> int:
        return len(self.labels)

    def parameters(self) -> dict[str, object]:
        return {"values": self.labels}
