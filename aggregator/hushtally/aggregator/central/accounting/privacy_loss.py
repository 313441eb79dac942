"""Each kind of noise, as the pair of output distributions with and without one person.

The privacy loss of an output is the logarithm of its probability with the person over that
without. Each pair is symmetric: swapping the two is the same as mirroring the output.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
from scipy.special import expit, ndtr

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.central.accounting.gaussian_curve import (
    continuous_delta,
    discrete_delta,
    discrete_masses,
)
from hushtally.aggregator.central.search import least_safe

_EPSILON_LIMITS = (1e-12, 1e12)
_MAX_LISTED_SIGMA = 1000
# Discrete Gaussian noise hides as much as continuous noise with this much less variance.
ROUNDING_VARIANCE = 2


class PrivacyLoss(Protocol):
    pure: ClassVar[bool]

    def epsilon(self, delta: float) -> float: ...

    def log_moments(self, orders: Floats) -> Floats:
        """Bounds the log of the mean of exp(order x loss), without the person."""

    def masses(self, edges: Floats) -> tuple[Floats, Floats]:
        """With the person and without: the probabilities of a loss below, between, above edges."""


@dataclass(frozen=True)
class GaussianLoss:
    multiplier: float
    pure: ClassVar[bool] = False

    def delta(self, epsilon: float) -> float:
        return continuous_delta(epsilon, self.multiplier)

    def epsilon(self, delta: float) -> float:
        return least_safe(lambda epsilon: self.delta(epsilon) - delta, 1.0, _EPSILON_LIMITS)

    def log_moments(self, orders: Floats) -> Floats:
        return orders * (orders - 1) / (2 * self.multiplier**2)

    def masses(self, edges: Floats) -> tuple[Floats, Floats]:
        centred, half_gap = edges * self.multiplier, 0.5 / self.multiplier
        return _between(centred - half_gap, ndtr), _between(centred + half_gap, ndtr)


class DiscreteGaussianLoss(GaussianLoss):
    """On a count. It has the same bound on its moments (Canonne et al. 2020)."""

    def delta(self, epsilon: float) -> float:
        if self.multiplier > _MAX_LISTED_SIGMA:
            return self._continuous().delta(epsilon)
        return discrete_delta(epsilon, self.multiplier**2)

    def masses(self, edges: Floats) -> tuple[Floats, Floats]:
        if self.multiplier > _MAX_LISTED_SIGMA:
            return self._continuous().masses(edges)
        values, probabilities = discrete_masses(self.multiplier**2)
        return _binned((1 + 2 * values) / (2 * self.multiplier**2), probabilities, edges)

    def _continuous(self) -> GaussianLoss:
        return GaussianLoss(math.sqrt(self.multiplier**2 - ROUNDING_VARIANCE))


@dataclass(frozen=True)
class LaplaceLoss:
    multiplier: float
    pure: ClassVar[bool] = True

    def epsilon(self, delta: float) -> float:
        return 1 / self.multiplier

    def log_moments(self, orders: Floats) -> Floats:
        """Mironov (2017)."""
        decay = np.expm1((1 - 2 * orders) / self.multiplier)
        return (orders - 1) / self.multiplier + np.log1p((orders - 1) / (2 * orders - 1) * decay)

    def masses(self, edges: Floats) -> tuple[Floats, Floats]:
        limit = 1 / self.multiplier
        # The loss is flat outside the two centres, so it has an atom at each end of its range.
        centred = np.select([edges < -limit, edges >= limit], [-np.inf, np.inf], edges / 2)
        return (
            _between(centred - limit / 2, _laplace_tail),
            _between(centred + limit / 2, _laplace_tail),
        )


class DiscreteLaplaceLoss(LaplaceLoss):
    """On a count its loss is always plus or minus epsilon: the worst that pure privacy allows."""

    def log_moments(self, orders: Floats) -> Floats:
        limit = 1 / self.multiplier
        decay = np.expm1(2 * (1 - orders) * limit)
        return np.asarray((orders - 1) * limit + np.log1p(expit(-limit) * decay))

    def masses(self, edges: Floats) -> tuple[Floats, Floats]:
        losses = np.array([-1, 1]) / self.multiplier
        return _binned(losses, expit(losses), edges)


MECHANISMS: dict[str, Callable[[float], PrivacyLoss]] = {
    "gaussian": GaussianLoss,
    "laplace": LaplaceLoss,
    "discrete-gaussian": DiscreteGaussianLoss,
    "discrete-laplace": DiscreteLaplaceLoss,
}


def _laplace_tail(points: Floats) -> Floats:
    return np.exp(points) / 2


def _between(cuts: Floats, lower_tail: Callable[[Floats], Floats]) -> Floats:
    """Masses of a symmetric distribution, each taken from the nearer tail to keep its digits."""
    cuts = np.concatenate([[-np.inf], cuts, [np.inf]])
    tails = lower_tail(-np.abs(cuts))
    spans_zero = (cuts[:-1] < 0) & (cuts[1:] >= 0)
    return np.where(spans_zero, 1 - tails[:-1] - tails[1:], np.abs(np.diff(tails)))


def _binned(losses: Floats, probabilities: Floats, edges: Floats) -> tuple[Floats, Floats]:
    def gather(points: Floats) -> Floats:
        cells = np.searchsorted(edges, points)
        return np.asarray(np.bincount(cells, probabilities, len(edges) + 1), np.float64)

    return gather(losses), gather(-losses)
