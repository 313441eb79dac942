"""Published mechanisms for numbers, to compare with. None of them can send None.

Variances are of one report, on a range of -1 to 1, where the values' mean square is `square`.
"""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from hushtally.aggregator.arrays import Floats, Integers

_PIECEWISE_HELPS_ABOVE = 0.61
_EMS_TOLERANCE = 1e-3
_EMS_STEPS = 10_000


def laplace_variance(epsilon: float) -> float:
    return 8 / epsilon**2


def hybrid_variance(epsilon: float, square: float) -> float:
    """The Hybrid mechanism chooses at random between Duchi's and the Piecewise one."""
    ratio, root = math.exp(epsilon), math.exp(epsilon / 2)
    duchi = ((ratio + 1) / (ratio - 1)) ** 2 - square
    piecewise = square / (root - 1) + (root + 3) / (3 * (root - 1) ** 2)
    return piecewise + (duchi - piecewise) / root if epsilon > _PIECEWISE_HELPS_ABOVE else duchi


def square_wave_shares(counts: Integers, epsilon: float, rng: np.random.Generator) -> Floats:
    """One run of Square Wave on buckets, and expectation maximisation with smoothing (EMS)."""
    ratio, buckets = math.exp(epsilon), len(counts)
    reach = int(buckets * (epsilon * ratio - ratio + 1) / (2 * ratio * (ratio - 1 - epsilon)))
    gaps = np.arange(-reach, buckets + reach) - np.arange(buckets)[:, None]
    channel = np.where(np.abs(gaps) <= reach, ratio, 1.0)
    channel /= channel.sum(axis=1, keepdims=True)
    sent = rng.multinomial(counts, channel).sum(axis=0)
    window = np.array([1, 2, 1])
    window_weights = np.convolve(np.ones(buckets), window, "same")
    shares, before = np.full(buckets, 1 / buckets), -math.inf
    for _ in range(_EMS_STEPS):
        shares *= channel @ (sent / (shares @ channel))
        shares = np.convolve(shares, window, "same") / window_weights
        shares /= shares.sum()
        likelihood = sent @ np.log(shares @ channel)
        if abs(likelihood - before) < _EMS_TOLERANCE:
            break
        before = likelihood
    return shares


def least_sigma(epsilon: float, delta: float) -> float:
    """Of continuous Gaussian noise, for a sensitivity of 1 (Balle and Wang 2018)."""

    def excess(sigma: float) -> float:
        near, far = epsilon * sigma - 1 / (2 * sigma), epsilon * sigma + 1 / (2 * sigma)
        return float(ndtr(-near) - math.exp(epsilon) * ndtr(-far) - delta)

    return float(brentq(excess, 0.01, 1e5, xtol=1e-14))
