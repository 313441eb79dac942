"""Shares from a sketch: for each row and position, a count of the reports that point to it."""

from collections.abc import Sequence

import numpy as np

from hushtally.aggregator.arrays import Floats, Integers
from hushtally.aggregator.inference.parallel import spans
from hushtally.aggregator.inference.shares import Shares
from hushtally.aggregator.inference.shrinkage import shrink
from hushtally.aggregator.io.progress import progress_bar
from hushtally.aggregator.mechanisms import DEFAULT_METHOD, DecodeOptions
from hushtally.aggregator.mechanisms.common.bloom import filters_in, regress_counts
from hushtally.aggregator.mechanisms.common.candidate_check import with_mismatch_warning
from hushtally.aggregator.mechanisms.common.hashing import digests, positions
from hushtally.aggregator.mechanisms.common.influence import hashed_shift
from hushtally.aggregator.mechanisms.common.rates import Rates, bit_rates
from hushtally.aggregator.model.fit import ShareFit
from hushtally.aggregator.model.tally import Tally, repeats, size_of
from hushtally.shared.bit_noise import BitNoise
from hushtally.shared.domain import NONE
from hushtally.shared.errors import InputError

# Regression removes collisions between candidates, but holds several copies of the sketch and
# every candidate's positions. A larger sketch has few collisions to remove.
_MOST_REGRESSED_CELLS = 1 << 22
_MOST_REGRESSED_POSITIONS = 1 << 25
_MAX_POSITIONS = 1 << 34
# Small enough to stay in the processor's cache.
_STEP_ENTRIES = 1 << 15


def sketch_fit(
    tally: Tally, ones: Integers, noise: BitNoise, options: DecodeOptions, span: float = 1.0
) -> ShareFit:
    """`ones` counts as if each report were a row of bits under this noise.

    One of a report's bits differs from the mean of the others by at most 1 / `span`.
    """
    values = (*options.candidates, NONE)
    rates = bit_rates(noise, repeats(tally))
    shares = sketch_shares(tally.cohort_reports, ones, rates, values, options, repeats(tally))
    shift = hashed_shift(shares.unbiased, rates.gap * span)
    shares = with_mismatch_warning(values, shares)
    return ShareFit.of(values, shares, size_of(tally), dishonest_shift=shift)


def sketch_shares(
    row_reports: Integers,
    ones: Integers,
    rates: Rates,
    values: Sequence[str],
    options: DecodeOptions,
    repeats: float,
) -> Shares:
    rows, row_bits = ones.shape
    if ones.size <= _MOST_REGRESSED_CELLS and rows * len(values) <= _MOST_REGRESSED_POSITIONS:
        filters = filters_in(range(rows), values, row_bits)
        return regress_counts(row_reports, ones, rates, filters, options, repeats)
    _check_work(rows, len(values), options.method)
    return count_mean(row_reports, ones, rates, values, options)


def _check_work(rows: int, candidates: int, method: str) -> None:
    if method != DEFAULT_METHOD:
        raise InputError(f"This sketch, or its list of candidates, is too large for {method}.")
    if rows * candidates > _MAX_POSITIONS:
        raise InputError(f"With {rows:,} hashes, the limit is {_MAX_POSITIONS // rows:,} values.")


def count_mean(
    row_reports: Integers,
    ones: Integers,
    rates: Rates,
    values: Sequence[str],
    options: DecodeOptions,
) -> Shares:
    """Apple's estimator: each value on its own, from the mean of its cells."""
    reports, collision_rate = int(row_reports.sum()), 1 / ones.shape[1]
    background = rates.if_clear + rates.gap * collision_rate
    scale = reports * rates.gap * (1 - collision_rate)
    hits = _sum_cells(ones, np.flatnonzero(row_reports), values, options.progress)
    unbiased = (hits - reports * background) / scale
    if_absent, slope = rates.share_variance(reports)
    # An absent value's cells are cells at random, so their scatter covers collisions as well.
    scatter = _scatter(ones, row_reports * background) / scale**2
    variance = max(if_absent / (1 - collision_rate) ** 2, scatter)
    return shrink(unbiased, variance, slope, complete=False, alpha=options.alpha)


def _sum_cells(ones: Integers, rows: Integers, values: Sequence[str], progress: bool) -> Integers:
    starts, strides = digests(values)
    cells, row_bits = ones.reshape(-1), ones.shape[1]
    hits = np.zeros(len(values), np.int64)
    with progress_bar("Decoding", len(rows), "rows", show=progress) as bar:
        for step in row_steps(len(rows), len(values)):
            hash_numbers = rows[step, None]
            places = positions(starts, strides, hash_numbers, row_bits)
            hits += cells.take(places + hash_numbers * row_bits).sum(axis=0)
            bar.update(len(hash_numbers))
    return hits


def _scatter(ones: Integers, expected: Floats) -> float:
    """The sum over the rows of a cell's mean squared distance from what its row expects."""
    steps = row_steps(*ones.shape)
    return float(sum(np.square(ones[s] - expected[s, None]).mean(axis=1).sum() for s in steps))


def row_steps(rows: int, row_entries: int) -> list[slice]:
    """Slices of the rows, to keep temporary arrays small."""
    return spans(rows, max(1, _STEP_ENTRIES // row_entries))
