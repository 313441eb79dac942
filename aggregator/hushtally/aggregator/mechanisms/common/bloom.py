"""The candidates' Bloom filters, and the regression of bit counts on them."""

from collections.abc import Sequence

import numpy as np

from hushtally.aggregator.arrays import Filters, Integers
from hushtally.aggregator.inference.bit_counts import BitCounts
from hushtally.aggregator.inference.regression import regress
from hushtally.aggregator.inference.shares import Shares
from hushtally.aggregator.io.progress import progress_bar
from hushtally.aggregator.mechanisms import DecodeOptions
from hushtally.aggregator.mechanisms.common.hashing import digests, positions
from hushtally.aggregator.mechanisms.common.rates import Rates, bit_rates
from hushtally.shared.bit_noise import BitNoise
from hushtally.shared.errors import InputError

MAX_POSITIONS = 1 << 30


def empty_filters(bits: int, hashes: int, cohorts: int, candidates: int) -> Filters:
    if cohorts * hashes * candidates > MAX_POSITIONS:
        most = MAX_POSITIONS // (cohorts * hashes)
        raise InputError(f"With these cohorts and hashes, the limit is {most:,} candidates.")
    return np.empty((cohorts, hashes, candidates), np.min_scalar_type(bits - 1))


def filters_in(
    cohorts: Sequence[int],
    values: Sequence[str],
    bits: int,
    hashes: int = 1,
    progress: bool = False,
) -> Filters:
    filters = empty_filters(bits, hashes, len(cohorts), len(values))
    with progress_bar("Hashing", len(cohorts), "cohorts", show=progress) as bar:
        starts, strides = digests(values)
        for cohort, rows in zip(cohorts, filters, strict=True):
            for hash_number, row in enumerate(rows, cohort * hashes):
                row[:] = positions(starts, strides, np.uint64(hash_number), bits)
            bar.update()
    return filters


def regress_counts(
    cohort_reports: Integers,
    ones: Integers,
    noise: BitNoise,
    filters: Filters,
    options: DecodeOptions,
    repeats: float = 1,
) -> Shares:
    return regress_rates(cohort_reports, ones, bit_rates(noise, repeats), filters, options, repeats)


def regress_rates(
    cohort_reports: Integers,
    ones: Integers,
    rates: Rates,
    filters: Filters,
    options: DecodeOptions,
    repeats: float,
) -> Shares:
    counts = BitCounts(
        reports=cohort_reports,
        ones=ones,
        rate_if_clear=rates.if_clear,
        rate_if_set=rates.if_set,
        variance_if_clear=rates.variance_if_clear,
        variance_if_set=rates.variance_if_set,
        repeats=repeats,
        hashes=filters.shape[1],
    )
    with progress_bar("Decoding", None, "steps", show=options.progress) as bar:
        return regress(
            counts, filters, alpha=options.alpha, method=options.method, progress=bar.update
        )
