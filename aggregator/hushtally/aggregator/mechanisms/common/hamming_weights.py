"""How many bits each report sets: the one check that needs more than a tally's sums.

With one hash, honest weights have the same distribution whatever the values. The sums show only
its mean, which copies of a typical report leave alone.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushtally.aggregator.arrays import ByteRows, Floats, Integers
from hushtally.aggregator.inference.tails import binomial_exponents
from hushtally.aggregator.mechanisms.common.honest_counts import CheckOutcome
from hushtally.aggregator.result_warnings import WarningCode
from hushtally.shared.bit_noise import BitNoise
from hushtally.shared.mechanisms.common.bit_vector import BitVector

# Enough are sampled that 1% of a million reports stands out by this many standard errors.
_SIGNAL = 7.5
_SIGNAL_UNSAMPLED = 0.01 * math.sqrt(1e6)
# Strides that do not keep step with reports that recur every tenth or hundredth row.
_STRIDES = (1, 2, 3, 7, 9, 11, 13, 17, 23, 31)
# A smaller batch is counted whole.
_LEAST_SAMPLED = 2048
_WORD_BYTES = 8


@lru_cache(maxsize=64)
def _probabilities(noise: BitNoise, bits: int) -> Floats:
    unheld, held = (float(noise.rate(bit)) for bit in (0, 1))
    weights, others = np.arange(bits), bits - 1
    ways = np.append(0, np.cumsum(np.log((others - weights[:-1]) / weights[1:])))
    binomial = np.exp(ways + weights * math.log(unheld) + (others - weights) * math.log1p(-unheld))
    return np.convolve(binomial, [1 - held, held]).astype(np.float64)


@lru_cache(maxsize=64)
def weight_stride(noise: BitNoise, bits: int, cohorts: int) -> int:
    """One report in this many is sampled. 0 if the sums show all that weights would."""
    probabilities = _probabilities(noise, bits)
    if cohorts == 1:
        rate = probabilities.max()
    else:
        # Copies make cohorts uneven. Reports without noise show in the mean, unless that is near 1.
        excess = np.arange(len(probabilities)) - 1
        mean = probabilities @ excess
        if _SIGNAL_UNSAMPLED * abs(mean) > _SIGNAL * math.sqrt(probabilities @ excess**2 - mean**2):
            return 0
        rate = probabilities[1]
    most = round((_SIGNAL_UNSAMPLED / _SIGNAL) ** 2 * (1 - rate) / rate)
    return max(stride for stride in _STRIDES if stride <= max(most, 1))


def count_weights(rows: ByteRows, stride: int) -> dict[int, int]:
    """The number of reports with each weight. A sampled report counts `stride` times."""
    stride = stride if len(rows) >= _LEAST_SAMPLED else 1
    counts = np.bincount(_weights(rows[stride // 2 :: stride])) * stride
    present = counts.nonzero()[0]
    return dict(zip(present.tolist(), counts[present].tolist(), strict=True))


def _weights(rows: ByteRows) -> Integers:
    """Each row is read in place, as the fewest machine words that make it up."""
    width = rows.shape[1]
    rows = rows if rows.strides[1] == 1 else np.ascontiguousarray(rows)
    weights: NDArray[Any] = np.zeros(len(rows), np.uint8 if width < 32 else np.uint16)
    start = width - width % _WORD_BYTES if width > 8 * _WORD_BYTES else 0
    if start:
        weights += np.bitwise_count(rows[:, :start].view(np.uint64)).sum(axis=1, dtype=np.uint16)
    while start < width:
        size = min(_WORD_BYTES, 1 << (width - start).bit_length() - 1)
        weights += np.bitwise_count(rows[:, start : start + size].view(f"u{size}")[:, 0])
        start += size
    return weights.astype(np.int64)


def usual_weights(
    mechanism: BitVector, stride: int, seen: Counter[tuple[str, int]]
) -> Iterator[CheckOutcome]:
    """The weight that is most in excess, in any one period. Those have independent reports."""
    probabilities = _probabilities(mechanism.noise, mechanism.bits)
    periods: dict[str, Floats] = defaultdict(lambda: np.zeros(len(probabilities)))
    for (period, weight), count in seen.items():
        periods[period][weight] = count
    # Each weight's part of the false alarms. Reports without noise have a weight of 1.
    parts = 0.6 * probabilities + 0.1 / len(probabilities)
    parts[1] += 0.3
    outcomes = []
    for period, counts in periods.items():
        total = float(counts.sum())
        exponents = binomial_exponents(counts, total, probabilities) / stride
        log_p = -np.maximum(exponents, 0) - np.log(parts / len(periods))
        weight = int(log_p.argmin())
        evidence = (
            f"too many reports{f' of {period}' if len(periods) > 1 else ''} set exactly {weight} "
            f"bit(s): {counts[weight] / total:.2%}, where honest noise gives "
            f"{probabilities[weight]:.2%}"
        )
        outcomes.append(CheckOutcome(WarningCode.SUSPECT_BITS, float(log_p[weight]), evidence))
    yield from sorted(outcomes, key=lambda outcome: outcome.log_p)[:1]
