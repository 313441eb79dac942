"""Shares from the Count Mean Sketch."""

import numpy as np

from hushtally.aggregator.arrays import ByteRows, Integers
from hushtally.aggregator.mechanisms import DecodeOptions
from hushtally.aggregator.mechanisms.common.bit_counting import cohort_sizes
from hushtally.aggregator.mechanisms.common.sketch import sketch_fit
from hushtally.aggregator.mechanisms.rappor import RapporEstimator
from hushtally.aggregator.model.fit import ShareFit
from hushtally.aggregator.model.tally import Tally

# With fewer reports to a cohort than this, lining them up in blocks costs more than it saves.
_FEW_REPORTS = 32
# Under 256, so that a count fits in a byte.
_SLAB_REPORTS = 127


class CountMeanEstimator(RapporEstimator):
    def add(self, sums: Integers, cohorts: Integers, rows: ByteRows) -> Integers | None:
        sizes = cohort_sizes(cohorts, len(sums))
        if len(cohorts) < _FEW_REPORTS * np.count_nonzero(sizes):
            _add_scattered(sums, cohorts, rows)
            return sizes
        return super().add(sums, cohorts, rows)

    def fit(self, tally: Tally, options: DecodeOptions) -> ShareFit:
        return sketch_fit(tally, tally.sums, self.mechanism.noise, options)


def _add_scattered(sums: Integers, cohorts: Integers, rows: ByteRows) -> None:
    """A cohort's counts are the difference of two running totals, kept eight to a word."""
    order = np.argsort(cohorts, kind="stable")
    running = np.zeros((_SLAB_REPORTS + 1, rows.shape[1]), np.uint64)
    for first in range(0, len(order), _SLAB_REPORTS):
        slab = order[first : first + _SLAB_REPORTS]
        words = np.unpackbits(rows[slab], axis=1, bitorder="little").view(np.uint64)
        np.cumsum(words, axis=0, out=running[1 : len(slab) + 1])
        in_order = cohorts[slab]
        bounds = np.flatnonzero(np.concatenate(([True], in_order[1:] != in_order[:-1], [True])))
        counts = np.diff(running[bounds], axis=0).view(np.uint8)
        sums[in_order[bounds[:-1]]] += counts[:, : sums.shape[1]]


IMPLEMENTATION = CountMeanEstimator
