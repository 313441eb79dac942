"""Checks on what the caller declares. They run before any data is read or budget is spent."""

import numbers
from collections import Counter
from collections.abc import Iterable
from typing import Any

from hushtally.shared.errors import InputError

MAX_BOUND = 1e15
_MIN_WIDTH = 1e-9


def number(name: str, value: Any, low: float, high: float) -> float:
    # NaN fails every comparison, so it is refused here too.
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_number or not low <= value <= high:
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}")
    return float(value)


def whole(name: str, value: object, low: int, high: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, numbers.Integral)
        or not low <= int(value) <= high
    ):
        raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}")
    return int(value)


def declared_text(text: str) -> str:
    """Under an ASCII locale, Python leaves an argument's other bytes undecoded. They are UTF-8."""
    try:
        return text.encode(errors="surrogateescape").decode()
    except UnicodeError:
        raise InputError(f"{text!a} is not UTF-8 text: set a locale that fits it") from None


def one_of(name: str, value: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value


def interval(name: str, ends: Iterable[object]) -> tuple[float, float]:
    checked = [number(f"each end of {name}", end, -MAX_BOUND, MAX_BOUND) for end in ends]
    if len(checked) != 2:
        raise InputError(f"{name} must be two numbers: the lowest value and the highest")
    low, high = checked
    if high - low < _MIN_WIDTH * max(1, abs(low), abs(high)):
        raise InputError(
            f"{name} must go from a low value to a higher one, not {low:g} to {high:g}"
        )
    return low, high


def distinct(name: str, items: Iterable[str]) -> tuple[str, ...]:
    if isinstance(items, str):
        raise InputError(f"{name} must be a list, not the one text {items!r}")
    counts = Counter(items)
    if not counts:
        raise InputError(f"{name} must not be empty")
    item, times = counts.most_common(1)[0]
    if times > 1:
        raise InputError(f"{item!r} comes twice among {name}")
    return tuple(counts)
