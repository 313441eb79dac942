"""The exact delta, at each epsilon, of continuous and of discrete Gaussian noise."""

import math

import numpy as np
from scipy.special import log_ndtr

from hushtally.aggregator.arrays import Floats

# Beyond this many standard deviations lies under 1e-42 of the mass, far below any allowed delta.
_MAX_SIGMAS = 14


def continuous_delta(epsilon: float, multiplier: float) -> float:
    """Balle and Wang (2018). The multiplier is sigma over the L2 sensitivity."""
    half_gap, threshold = 0.5 / multiplier, epsilon * multiplier
    with_person = float(log_ndtr(half_gap - threshold))
    without = float(log_ndtr(-half_gap - threshold))
    return math.exp(with_person) * -math.expm1(min(0.0, epsilon + without - with_person))


def discrete_delta(epsilon: float, variance: float, shift: int = 1, cells: int = 1) -> float:
    """For a person who moves each of `cells` noisy integers by `shift`."""
    sums, probabilities = discrete_masses(variance, cells)
    losses = shift * (cells * shift + 2 * sums) / (2 * variance)
    return float(probabilities @ -np.expm1(np.minimum(epsilon - losses, 0)))


def discrete_masses(variance: float, draws: int = 1) -> tuple[Floats, Floats]:
    """The values and probabilities of the sum of some discrete Gaussian draws."""
    radius = math.ceil(_MAX_SIGMAS * math.sqrt(variance * draws)) + 1
    values = np.arange(-radius, radius + 1, dtype=np.float64)
    single = np.exp(-(values**2) / (2 * variance))
    single /= single.sum()
    total = single
    # Direct convolution, by squaring: an FFT would lose the far tail in rounding error.
    for bit in f"{draws:b}"[1:]:
        total = np.convolve(total, total, "same")
        if bit == "1":
            total = np.convolve(total, single, "same")
    return values, total
