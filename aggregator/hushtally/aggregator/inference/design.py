"""The sparse matrix that says which cells (a bit of a cohort) each candidate sets."""

from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from hushtally.aggregator.arrays import Filters, Floats
from hushtally.aggregator.inference.parallel import map_on_threads, spans

# With a power of two, rows would share cache sets, and transposing would take five times as long.
_BLOCK_ENTRIES = 1_100_000
_BLOCKS_A_TASK = 8


class _SparseBlock(NamedTuple):
    span: slice
    rows: csr_array
    transposed: csr_array


def _without_repeats(filters: Filters, spare: int) -> Filters:
    distinct = filters.astype(np.min_scalar_type(spare))
    for later in range(1, filters.shape[1]):
        repeated = (filters[:, :later] == filters[:, later, None]).any(axis=1)
        distinct[:, later][repeated] = spare
    return distinct


class Design:
    """Kept in blocks of candidates that share one array of ones: four bytes for each position."""

    def __init__(self, filters: Filters, bits: int) -> None:
        cohorts, hashes, self.candidates = filters.shape
        positions = cohorts * hashes
        self.cells_shape = (cohorts, bits)
        # Repeated positions go to a spare cell at the end of each cohort.
        self._padded_shape = (cohorts, bits + 1)
        first_cells = np.arange(cohorts, dtype=np.int32).repeat(hashes) * (bits + 1)
        size = max(_BLOCK_ENTRIES // positions, 1)
        ones = np.ones(min(size, self.candidates) * positions)

        def block_of(span: slice) -> _SparseBlock:
            # Transposed while the numbers are narrow, so that only the result takes fresh memory.
            by_candidate = _without_repeats(filters[:, :, span], bits).reshape(positions, -1).T
            indices = np.add(by_candidate.copy(), first_cells, dtype=np.int32).ravel()
            row_starts = np.arange(0, len(indices) + 1, positions, dtype=np.int32)
            shape = (len(by_candidate), cohorts * (bits + 1))
            rows = csr_array((ones[: len(indices)], indices, row_starts), shape=shape)
            return _SparseBlock(span, rows, rows.T)

        self._blocks = list(map_on_threads(block_of, spans(self.candidates, size)))
        self._tasks = [self._blocks[span] for span in spans(len(self._blocks), _BLOCKS_A_TASK)]

    def scatter(self, by_candidate: Floats) -> Floats:
        """For each cell, the sum over the candidates that set it."""

        def part(blocks: list[_SparseBlock]) -> Floats:
            total = np.zeros(self._padded_shape).ravel()
            for span, _, transposed in blocks:
                if by_candidate[span].any():
                    total += transposed @ by_candidate[span]
            return total

        total: Floats = reduce(np.add, map_on_threads(part, self._tasks))
        return total.reshape(self._padded_shape)[:, :-1]

    def gather(self, by_cell: Floats) -> Floats:
        """For each candidate, the sum over the cells that it sets."""
        padded = np.zeros(self._padded_shape)
        padded[:, :-1] = by_cell

        def part(blocks: list[_SparseBlock]) -> Floats:
            return np.concatenate([block.rows @ padded.ravel() for block in blocks])

        return np.concatenate(list(map_on_threads(part, self._tasks)))

    def dense(self) -> Floats:
        """The whole matrix, as [cohort, bit, candidate]."""
        matrix: Floats = np.hstack([transposed.toarray() for _, _, transposed in self._blocks])
        return matrix.reshape(*self._padded_shape, -1)[:, :-1]
