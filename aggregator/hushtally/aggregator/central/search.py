"""Finds the least noise, or the least epsilon, that meets a privacy bound."""

import math
from collections.abc import Callable

from scipy.optimize import brentq

_BRACKET_FACTOR = 2.0


def least_safe(
    excess: Callable[[float], float],
    start: float,
    limits: tuple[float, float],
    tolerance: float = 1e-9,
) -> float:
    """About the least positive x within the limits whose excess is at most 0; infinity if none.

    The answer is always a point that was tried and met the bound, so it can be relied on even where
    the excess is not monotonic, as with narrow discrete noise.
    """
    tried: dict[float, float] = {}

    def attempt(point: float) -> float:
        if point not in tried:
            tried[point] = excess(point)
        return tried[point]

    lowest, highest = limits
    low = high = min(max(start, lowest), highest)
    while attempt(high) > 0:
        if high == highest:
            return math.inf
        low, high = high, min(high * _BRACKET_FACTOR, highest)
    while attempt(low) <= 0:
        if low == lowest:
            return lowest
        low, high = max(low / _BRACKET_FACTOR, lowest), low
    brentq(attempt, low, high, xtol=low * tolerance, disp=False)
    return min(point for point, found in tried.items() if found <= 0)
