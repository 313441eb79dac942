"""Randomized response among each cohort's cells, for many devices."""

from abc import abstractmethod
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from hushtally.aggregator.arrays import ByteRows, Floats, Integers
from hushtally.aggregator.inference.partitions import LevelFit, Partitions
from hushtally.aggregator.mechanisms.common.numbered import rows_of
from hushtally.aggregator.mechanisms.common.partitioned import partitions_of
from hushtally.shared.mechanisms.common.partitioned import Partitioned
from hushtally.simulations.mechanisms import Responses, Simulator
from hushtally.simulations.mechanisms.common.numeric import LevelGrid

P = TypeVar("P", bound=Partitioned)


class PartitionedSimulator(Simulator[P]):
    @cached_property
    @abstractmethod
    def _grid(self) -> LevelGrid: ...

    @cached_property
    def _partitions(self) -> Partitions:
        return partitions_of(self.mechanism)

    def permanent(self, held: Integers, cohorts: Integers, rng: Generator) -> Responses:
        cells = self._partitions.cells[cohorts, self._grid.draw_levels(held, rng)]
        return self._respond(cells, cohorts, self._partitions.permanent_keep, rng)

    def fresh(self, responses: Responses, cohorts: Integers, rng: Generator) -> ByteRows:
        sent = self._respond(responses, cohorts, self._partitions.fresh_keep, rng)
        return rows_of(sent, self.mechanism.width)

    def _respond(
        self, cells: Integers, cohorts: Integers, keep: Floats, rng: Generator
    ) -> Integers:
        kept = rng.random(len(cells)) < keep[cohorts]
        return np.where(kept, cells, rng.integers(self._partitions.sizes[cohorts]))

    def draw_sums(
        self, counts: Integers, periods: int, rng: Generator
    ) -> tuple[Integers, Integers]:
        partitions, cohorts = self._partitions, self.mechanism.cohorts

        def respond(totals: Integers, keep: Floats) -> Integers:
            kept = rng.binomial(totals, keep[:, None])
            # Reversed, as the last cell takes what rounding leaves over, and so must exist.
            drawn = rng.multinomial((totals - kept).sum(axis=1), partitions.evenly[:, ::-1])
            return kept + drawn[:, ::-1]

        spread = rng.multinomial(self._grid.draw_counts(counts, rng), np.full(cohorts, 1 / cohorts))
        responses = respond(
            partitions.by_cell(spread.T).astype(np.int64), partitions.permanent_keep
        )
        sent = respond(responses * periods, partitions.fresh_keep)
        missing = self.mechanism.most_cells - sent.shape[1]
        return sent.sum(axis=1), np.pad(sent, ((0, 0), (0, missing)))

    def level_covariance(
        self, shares: Floats, devices: int, periods: int, guess: Floats | None = None
    ) -> Floats:
        cohort_reports = np.full(self.mechanism.cohorts, devices * periods / self.mechanism.cohorts)
        fit = LevelFit(self._partitions, cohort_reports, guess)
        return fit.covariance(self._grid.shares(shares), periods)

    def evidence(self, cohort: int, bits: int) -> float:
        cells = self._partitions.cells[cohort]
        return float(self._contrast[cells == bits].sum())

    @cached_property
    def _contrast(self) -> Floats:
        first, second = np.eye(2, len(self.values))
        return self._grid.shares(first) - self._grid.shares(second)
