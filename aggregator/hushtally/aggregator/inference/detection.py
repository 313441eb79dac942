"""Which values are present, with the false discovery rate controlled."""

from itertools import pairwise

import numpy as np
from scipy.special import ndtr, ndtri

from hushtally.aggregator.arrays import Flags, Floats

_CUTS = (0.5, 0.8, 0.95, 0.99)
# Standard errors are themselves estimates, so the procedure aims a little below alpha.
_MARGIN = 0.9
_WEAKEST_P_VALUE = 0.1
# With less variance than this, a count moves in steps too coarse for p-values to be uniform.
GAUSSIAN_COUNT_VARIANCE = 25


def poisson_step_of(rate: float, variance: float, scale: float) -> float:
    """The step of a Poisson count that is as skewed as the estimate of an absent value.

    The estimate is a count over `scale`. Each report adds to it with this rate and variance.
    """
    repeated = variance / (rate * (1 - rate)) if 0 < rate < 1 else 1
    return max((1 - 2 * rate) * repeated / scale, 0)


def detect(
    unbiased: Floats, error_if_absent: Floats, alpha: float, poisson_step: float = 0
) -> tuple[Flags, float]:
    """The detected values, and the share at which a typical value would be detected.

    This is Benjamini and Hochberg's procedure, with Storey's estimate of how many are absent.
    """
    # A Poisson count's square root is nearly Gaussian. With a step of 0, this is the usual z-score.
    error_as_seen = np.sqrt(np.maximum(error_if_absent**2 + poisson_step * unbiased, 0))
    p_values = ndtr(-2 * unbiased / (error_if_absent + error_as_seen))
    error = float(np.median(error_if_absent))
    coarse = error**2 < GAUSSIAN_COUNT_VARIANCE * poisson_step**2
    absent = len(p_values) if coarse else _count_absent(p_values)
    # Counting only the other detections holds the rate over many runs, not just on average in one.
    others = np.maximum(np.arange(len(p_values)), 0.5)
    limits = _MARGIN * alpha * others / absent
    # However many others are present, a value needs some evidence of its own.
    limits = np.minimum(limits, _WEAKEST_P_VALUE)
    limit = limits[np.flatnonzero(np.sort(p_values) <= limits).max(initial=0)]
    errors = -float(ndtri(limit))
    return p_values <= limit, min(errors * error + poisson_step * errors**2 / 4, 1)


def _count_absent(p_values: Floats) -> float:
    """Absent values have uniform p-values, so the largest p-values say how many there are.

    Present values bias the count up, less so nearer 1. Move that way while the count falls:
    taking the smallest of all the counts would bias it down.
    """
    counts = [float(np.count_nonzero(p_values > cut) + 1) / (1 - cut) for cut in _CUTS]
    return next((later for earlier, later in pairwise(counts) if later >= earlier), counts[-1])
