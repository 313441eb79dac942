"""Cells are tallied as one count for each cohort and cell, and fitted to shares of levels."""

from functools import lru_cache
from typing import TypeVar

import numpy as np

from hushtally.aggregator.arrays import ByteRows, Floats, Integers
from hushtally.aggregator.inference.partitions import Partitions
from hushtally.aggregator.mechanisms import Estimator
from hushtally.aggregator.mechanisms.common.numbered import numbers_of
from hushtally.aggregator.model.tally import Tally
from hushtally.shared.arithmetic import CERTAIN
from hushtally.shared.errors import InputError
from hushtally.shared.mechanisms.common.partitioned import Partitioned

P = TypeVar("P", bound=Partitioned)


@lru_cache(maxsize=32)
def partitions_of(mechanism: Partitioned) -> Partitions:
    cohorts, levels = range(mechanism.cohorts), range(mechanism.levels + 1)
    responses = [mechanism.response(cohort) for cohort in cohorts]
    return Partitions(
        cells=np.array([[mechanism.cell(level, cohort) for level in levels] for cohort in cohorts]),
        sizes=np.array([response.domain.size for response in responses]),
        permanent_keep=np.array([response.permanent_keep / CERTAIN for response in responses]),
        fresh_keep=np.array([response.fresh_keep / CERTAIN for response in responses]),
    )


class PartitionedEstimator(Estimator[P]):
    @property
    def columns(self) -> int:
        return self.mechanism.most_cells

    def add(self, sums: Integers, cohorts: Integers, rows: ByteRows) -> None:
        places = cohorts.astype(np.int64) * self.columns + numbers_of(rows, self.columns)
        sums += np.bincount(places, minlength=sums.size).reshape(sums.shape)

    def cell_counts(self, tally: Tally) -> Floats:
        """[cohort, cell], without reports of a cell that only other cohorts have.

        No device sends those, but the collector judges bits alone, so they must not spoil a file.
        """
        exists = partitions_of(self.mechanism).evenly > 0
        counts: Floats = np.where(exists, tally.sums[:, : exists.shape[1]], 0.0)
        if not counts.any():
            raise InputError(f"No report of {tally.metric.name} names a cell of its cohort.")
        return counts
