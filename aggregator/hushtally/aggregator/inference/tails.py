"""Chernoff bounds on counts of reports. They hold at every sample size, however small."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hushtally.aggregator.arrays import Floats

# Any tilt gives a valid bound. The best of these is within 0.3% of the best exponent.
_TILTS = np.geomspace(1e-8, 60, 230)
_TINY = 1e-300


class Trials(NamedTuple):
    """Bits that are set with probability `permanent`, and then pass through fresh noise."""

    size: float
    permanent: float
    fresh: tuple[float, float] = (0, 1)
    """The probability of sending a 1 for a 0, and for a 1."""

    @property
    def expected(self) -> float:
        return self.size * (self.fresh[0] + self.permanent * (self.fresh[1] - self.fresh[0]))


def log_tail(ones: float, trials: Sequence[Trials], periods: int = 1, *, above: bool) -> float:
    """Bounds the log probability of so many ones or more, or else of so many or fewer.

    A device may send one permanent bit in each of the periods. By Lyapunov's inequality, the
    bound is weakest if all devices do.
    """
    tilts = _TILTS if above else -_TILTS
    exponents = -tilts * ones
    for count, permanent, fresh in trials:
        if_clear, if_set = (periods * _log_mixture(rate, 0.0, tilts) for rate in fresh)
        exponents += count / periods * _log_mixture(permanent, if_clear, if_set)
    return min(float(exponents.min()), 0.0)


def _log_mixture(weight: float, first: Floats | float, second: Floats) -> Floats:
    """log((1 - weight) e^first + weight e^second)."""
    logs = (math.log(max(each, _TINY)) for each in (1 - weight, weight))
    mixed: Floats = np.logaddexp(next(logs) + first, next(logs) + second)
    return mixed


def binomial_exponents(ones: Floats, count: Floats | float, rate: Floats | float) -> Floats:
    """Minus the log of the bound on each binomial tail, negated if `ones` is below its mean."""
    mean = np.multiply(count, rate)
    exponents = np.zeros(np.shape(ones))
    for seen, expected in ((ones, mean), (count - ones, count - mean)):
        exponents += seen * (np.log(np.maximum(seen, _TINY)) - np.log(np.maximum(expected, _TINY)))
    signed: Floats = np.maximum(exponents, 0) * np.sign(ones - mean)
    return signed
