"""Discovery's sketches of prefixes, less the popular prefixes that are already known.

A value that most devices hold would otherwise hide rare ones wherever their hashes collide.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hushtally.aggregator.arrays import Floats, Integers
from hushtally.aggregator.mechanisms.common.hashing import byte_digests, positions
from hushtally.aggregator.model.tally import Tally
from hushtally.shared.mechanisms.prefixes import BYTE_VALUES, ROWS_PER_LEVEL, Prefixes, stem_of

_ROWS = np.arange(ROWS_PER_LEVEL)
# A prefix is taken out if it is this many standard errors above zero,
_SURE_SCORE = 6.0
# and not so far below the largest that collisions with that one could explain it.
_LEAST_OF_LARGEST = 0.1


class Prefix(NamedTuple):
    spelling: bytes
    ends: bool
    """Whether it is a whole value, which every longer level then counts as well."""

    @property
    def levels(self) -> slice:
        return _levels(len(self.spelling), self.ends)


class PrefixSketches:
    def __init__(self, mechanism: Prefixes, tally: Tally) -> None:
        searched = slice(mechanism.search_cohorts)
        ones = tally.sums[searched].reshape(-1, ROWS_PER_LEVEL, BYTE_VALUES)
        gap = float(mechanism.noise.rate(1) - mechanism.noise.rate(0))
        self._reports = tally.cohort_reports[searched].reshape(-1, ROWS_PER_LEVEL)
        # [level, row, position]: devices, above the row's mean, that nothing known explains.
        self._excess = (ones - ones.mean(axis=2, keepdims=True)) / gap
        self._known: dict[Prefix, float] = {}

    def extend(self, heads: Sequence[bytes], *, ends: bool) -> Floats:
        """[head, next byte]: how many standard errors each extension's share lies above zero.

        The heads are of one length. Extensions that stand out become known.
        """
        levels = _levels(len(heads[0]) + 1, ends)
        reports = self._reports[levels].sum()
        excess = self._excess[levels].sum(axis=0)
        # An absent prefix's cells are cells at random, whatever noise or collisions are in them.
        error = np.sqrt(np.square(excess).mean(axis=1).sum())
        if not error:
            return np.zeros((len(heads), BYTE_VALUES))
        unexplained = _sum_windows(excess, _shifts(heads, ends)) / error
        scores: Floats = unexplained.copy()
        index_of = {head: index for index, head in enumerate(heads)}
        for prefix, share in self._known.items():
            if prefix.ends == ends and (index := index_of.get(prefix.spelling[:-1])) is not None:
                scores[index, prefix.spelling[-1]] += share * reports / error
        least = max(_SURE_SCORE, _LEAST_OF_LARGEST * unexplained.max())
        for index, byte in np.argwhere(unexplained >= least).tolist():
            self._fit(Prefix(heads[index] + bytes([byte]), ends))
        return scores

    def refit(self) -> None:
        """Correct each known share for those that were found after it."""
        for prefix in self._known:
            self._fit(prefix)

    def _fit(self, prefix: Prefix) -> None:
        """One step of least squares: move what is left in a prefix's cells into its share."""
        shifts = _shifts([prefix.spelling[:-1]], prefix.ends)[:, 0]
        places = (shifts + prefix.spelling[-1]) % BYTE_VALUES
        excess, reports = self._excess[prefix.levels], self._reports[prefix.levels]
        change = excess[:, _ROWS, places].sum() / (reports.sum() * (1 - 1 / BYTE_VALUES))
        excess[:, _ROWS, places] -= change * reports
        excess += (change * reports / BYTE_VALUES)[:, :, None]
        self._known[prefix] = self._known.get(prefix, 0.0) + change


def _levels(length: int, ends: bool) -> slice:
    return slice(length - 1, None if ends else length)


def _shifts(heads: Sequence[bytes], ends: bool) -> Integers:
    """[row, head]: the position of the head's extension by a zero byte."""
    starts, strides = byte_digests(stem_of(head, ends=ends) for head in heads)
    return positions(starts, strides, _ROWS[:, None], BYTE_VALUES)


def _sum_windows(excess: Floats, shifts: Integers) -> Floats:
    """[head, next byte]: the sum of the rows, each turned by the head's shift in that row."""
    windows = sliding_window_view(np.tile(excess.astype(np.float32), 2), BYTE_VALUES, axis=1)
    total = np.zeros((shifts.shape[1], BYTE_VALUES), np.float32)
    for row_windows, row_shifts in zip(windows, shifts, strict=True):
        total += row_windows[row_shifts]
    return total.astype(np.float64)
