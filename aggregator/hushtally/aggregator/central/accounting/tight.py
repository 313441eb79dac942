"""Tight accounting: the distribution of the total privacy loss, composed by FFT.

Each approximation errs upward. Losses are put on a grid by "connecting the dots" (Doroshenko et
al. 2022), and all mass that may leave the grid is added to delta.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.central.accounting.classic import basic_epsilon
from hushtally.aggregator.central.accounting.renyi import (
    ORDERS,
    divergences,
    log_sum_exp,
    renyi_epsilon,
)
from hushtally.aggregator.central.accounting.steps import Steps, mechanism_of
from hushtally.aggregator.central.search import least_safe

_POINTS_LIMITS = (2**17, 2**21)
_POINTS_PER_ROOT_STEP = 1000
_SHARE_OF_DELTA_OFF_GRID = 1e-4
# Putting losses on the grid spreads them a little.
_HEADROOM = 1.1
# Raising a spectrum to a power multiplies its rounding error, of about 1e-16, by that power.
_ROUNDING_PER_STEP = 1e-15
_ROUNDING_OF_FFT = 1e-13
_MAX_EXPONENT = 700
_MIN_EPSILON = 1e-9


class _Total:
    """The sum of the losses so far, in one direction: adding a person, or removing one."""

    def __init__(self, grid: "_Grid") -> None:
        self._grid = grid
        self._spectrum = np.ones(len(grid.losses) // 2 + 1, np.complex128)
        self._log_moment = 0.0
        self._extra_delta = _ROUNDING_OF_FFT

    def add(self, probabilities: Floats, other_probabilities: Floats, count: int) -> None:
        losses = self._grid.losses
        masses = _connect_the_dots(self._grid, probabilities, other_probabilities)
        self._spectrum *= fft.rfft(fft.ifftshift(masses)) ** count
        is_positive = masses > 0
        self._log_moment += count * log_sum_exp(
            np.log(masses[is_positive]) + self._grid.tilt * losses[is_positive]
        )
        self._extra_delta += count * (probabilities[-1] + _ROUNDING_PER_STEP)

    def epsilon(self, delta: float) -> float:
        losses = self._grid.losses
        masses = np.maximum(fft.fftshift(fft.irfft(self._spectrum, len(losses))), 0)
        masses, losses = masses[losses > 0], losses[losses > 0]
        # Sums past the top wrap round and would be lost, so Chernoff's bound stands in for them.
        wrapped = math.exp(min(0.0, self._log_moment - self._grid.tilt * losses[-1]))
        allowed = delta - self._extra_delta - wrapped

        def excess(epsilon: float) -> float:
            first = np.searchsorted(losses, epsilon)
            return float(masses[first:] @ -np.expm1(epsilon - losses[first:])) - allowed

        return least_safe(excess, losses[-1] / 2, (_MIN_EPSILON, losses[-1]))


class _Grid(NamedTuple):
    losses: Floats
    """Evenly spaced, odd in number, and symmetric about zero."""
    spacing: float
    tilt: float
    """The exponent at which Chernoff's bound is best at the top of the grid."""


def tight_epsilon(plan: Sequence[Steps], delta: float) -> float:
    grid = _grid_for(plan, delta)
    removing, adding = _Total(grid), _Total(grid)
    for steps in plan:
        with_person, without = _sampled_masses(steps, grid.losses)
        removing.add(with_person, without, steps.count)
        adding.add(without[::-1], with_person[::-1], steps.count)
    composed = max(removing.epsilon(delta), adding.epsilon(delta))
    # All three are upper bounds. The others win where delta is too small for an FFT to resolve.
    return min(composed, renyi_epsilon(plan, delta), basic_epsilon(plan, delta))


def _grid_for(plan: Sequence[Steps], delta: float) -> _Grid:
    tail_bounds = divergences(plan) - math.log(delta * _SHARE_OF_DELTA_OFF_GRID) / (ORDERS - 1)
    best = tail_bounds.argmin()
    wanted = _POINTS_PER_ROOT_STEP * math.sqrt(sum(steps.count for steps in plan))
    half = _odd_fast_length(int(np.clip(wanted, *_POINTS_LIMITS))) // 2
    spacing = float(tail_bounds[best]) * _HEADROOM / half
    losses = np.arange(-half, half + 1, dtype=np.float64) * spacing
    return _Grid(losses, spacing, float(ORDERS[best]) - 1)


def _odd_fast_length(least: int) -> int:
    lengths = (3**threes * 5**fives for threes in range(15) for fives in range(11))
    return int(min(length for length in lengths if length >= least))


def _sampled_masses(steps: Steps, edges: Floats) -> tuple[Floats, Floats]:
    rate = steps.sampling_rate
    if rate < 1:
        # Sampling turns a loss x into log(1 - rate + rate e^x). This is the inverse.
        floor = math.log1p(-rate)
        with np.errstate(divide="ignore"):
            edges = edges - math.log(rate) + np.log(-np.expm1(np.minimum(floor - edges, 0)))
    with_person, without = mechanism_of(steps).masses(edges)
    return rate * with_person + (1 - rate) * without, without


def _connect_the_dots(grid: _Grid, probabilities: Floats, other_probabilities: Floats) -> Floats:
    """Splits each cell between its two ends so that it keeps its mass under both distributions."""
    inside = probabilities[1:-1]
    if_all_at_lower = other_probabilities[1:-1] * np.exp(
        np.minimum(grid.losses[:-1], _MAX_EXPONENT)
    )
    upper = np.clip((inside - if_all_at_lower) / -math.expm1(-grid.spacing), 0, inside)
    masses = np.concatenate([probabilities[:1], upper])
    masses[:-1] += inside - upper
    return masses
