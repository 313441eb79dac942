"""The Hadamard transform, and what it makes of one-bit reports."""

from functools import cache

import numpy as np

from hushtally.aggregator.arrays import Floats, Integers
from hushtally.shared.arithmetic import CERTAIN
from hushtally.shared.bit_noise import NO_NOISE, BitNoise, Stage
from hushtally.shared.mechanisms.hcms import HadamardSketch

# Products with a matrix of this size are several times faster in NumPy than butterflies are.
_RADIX = 32


def transform(rows: Integers) -> Integers:
    """Each row times Sylvester's matrix. Exact while a row's magnitudes add up to under 2**53."""
    result = rows.astype(np.float64)
    left = rows.shape[1]
    while left > 1:
        radix = min(left, _RADIX)
        # Transform the lowest digit of the index, and make it the highest.
        done = result.reshape(-1, radix) @ _sylvester(radix)
        result = done.reshape(len(rows), -1, radix).transpose(0, 2, 1)
        left //= radix
    return result.reshape(rows.shape).astype(np.int64)


@cache
def _sylvester(size: int) -> Floats:
    indices = np.arange(size)
    return np.where(np.bitwise_count(indices[:, None] & indices) & 1, -1.0, 1.0)


def agreement_noise(mechanism: HadamardSketch) -> BitNoise:
    """A report read as a row of bits, each set where that position would give the report's sign.

    Any position but the value's own agrees with half of the coefficients. That noise stays with a
    device just if its coefficient does.
    """
    permanent, fresh = mechanism.noise
    if mechanism.guarantee.memoize:
        return BitNoise(Stage(CERTAIN // 2, permanent.drop), fresh)
    return BitNoise(NO_NOISE, Stage(CERTAIN // 2, fresh.drop))
