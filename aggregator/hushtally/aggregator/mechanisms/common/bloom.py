"""The candidates' Bloom filters, and the regression of bit counts on them."""

from collections.abc import Sequence

import numpy as np

from hushtally.aggregator.arrays import Filters, Integers
from hushtally.aggregator.inference.bit_counts import BitCounts
from hushtally.aggregator.inference.parallel import map_on_threads, spans
from hushtally.aggregator.inference.regression import regress
from hushtally.aggregator.inference.shares import Shares
from hushtally.aggregator.io.progress import progress_bar
from hushtally.aggregator.mechanisms import DecodeOptions
from hushtally.aggregator.mechanisms.common.hashing import digests, positions
from hushtally.aggregator.mechanisms.common.rates import Rates
from hushtally.shared.errors import InputError

MAX_POSITIONS = 1 << 30

_CANDIDATES_A_TASK = 1 << 13
# So few that they stay in the processor's cache.
_WORDS_AT_ONCE = 1 << 16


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
    hash_numbers = np.array(cohorts)[:, None] * hashes + np.arange(hashes)

    def fill(span: slice) -> int:
        starts, strides = digests(values[span])
        for some in spans(len(cohorts), max(_WORDS_AT_ONCE // (hashes * len(starts)), 1)):
            filters[some, :, span] = positions(starts, strides, hash_numbers[some, :, None], bits)
        return len(starts)

    with progress_bar("Hashing", len(values), "candidates", show=progress) as bar:
        for done in map_on_threads(fill, spans(len(values), _CANDIDATES_A_TASK)):
            bar.update(done)
    return filters


def regress_counts(
    cohort_reports: Integers,
    ones: Integers,
    rates: Rates,
    filters: Filters,
    options: DecodeOptions,
    repeats: float = 1,
) -> Shares:
    counts = BitCounts(cohort_reports, ones, *rates, hashes=filters.shape[1], repeats=repeats)
    with progress_bar("Decoding", None, "steps", show=options.progress) as bar:
        return regress(
            counts, filters, alpha=options.alpha, method=options.method, progress=bar.update
        )
