"""Bit counts drawn straight from the model, for tests of the regression."""

from typing import NamedTuple

import numpy as np

from hushtally.aggregator.inference.bit_counts import BitCounts

# Optimised unary encoding at epsilon 2.
RATES = (1 / (np.exp(2) + 1), 0.5)


class Sample(NamedTuple):
    counts: BitCounts
    positions: np.ndarray
    truth: np.ndarray


def zipf(size, exponent=1.0):
    weights = np.arange(1, size + 1) ** -float(exponent)
    return weights / weights.sum()


def random_positions(rng, values, bits, hashes, cohorts):
    return rng.integers(bits, size=(cohorts, hashes, values), dtype=np.uint16)


def draw(
    seed,
    shares,
    reports,
    *,
    listed=None,
    bits=128,
    hashes=1,
    cohorts=64,
    rates=RATES,
    cohort_weights=None,
    positions=None,
):
    """Devices hold values with these shares. The first `listed` values are the candidates."""
    rng = np.random.default_rng(seed)
    shares = np.asarray(shares, dtype=float)
    if positions is None:
        positions = random_positions(rng, len(shares), bits, hashes, cohorts)
    cohorts, hashes, _ = positions.shape
    weights = np.ones(cohorts) if cohort_weights is None else np.asarray(cohort_weights, float)
    sizes = rng.multinomial(reports, weights / weights.sum())
    holders = rng.multinomial(sizes, shares / shares.sum())
    filled = np.zeros((cohorts, bits), dtype=np.int64)
    for cohort, by_hash in enumerate(positions):
        for index, set_bits in enumerate(by_hash):
            is_new = (by_hash[:index] != set_bits).all(axis=0)
            filled[cohort] += np.bincount(set_bits, holders[cohort] * is_new, bits).astype(np.int64)
    if_clear, if_set = rates
    ones = rng.binomial(filled, if_set) + rng.binomial(sizes[:, None] - filled, if_clear)
    variances = (rate * (1 - rate) for rate in rates)
    counts = BitCounts(sizes, ones, *rates, *variances, hashes=hashes)
    return Sample(counts, positions[:, :, :listed], holders.sum(axis=0)[:listed] / reports)


def holds(shares, truth):
    return (shares.low <= truth) & (truth <= shares.high)


def assert_well_formed(shares):
    for column in (shares.share, shares.unbiased, shares.std_error, shares.low, shares.high):
        assert np.isfinite(column).all()
    assert ((shares.low >= 0) & (shares.low <= shares.share)).all()
    assert ((shares.share <= shares.high) & (shares.high <= 1)).all()
    assert (shares.std_error > 0).all()
    assert 0 <= shares.unexplained <= 1
    assert 0 <= shares.unexplained_error <= 1
    assert 0 <= shares.detection_floor <= 1
