"""Cells are tallied as one count for each cohort and cell, and fitted to shares of levels."""

from collections.abc import Iterator
from functools import lru_cache
from typing import TypeVar

import numpy as np

from hushtally.aggregator.arrays import ByteRows, Floats, Integers
from hushtally.aggregator.inference.partitions import Partitions
from hushtally.aggregator.mechanisms import Estimator
from hushtally.aggregator.mechanisms.common.honest_counts import (
    CheckOutcome,
    TwoStages,
    counts_in_range,
    never_sent,
    noise_periods,
)
from hushtally.aggregator.mechanisms.common.numbered import numbers_of
from hushtally.aggregator.model.tally import Tally
from hushtally.shared.arithmetic import CERTAIN
from hushtally.shared.errors import InputError
from hushtally.shared.mechanisms.common.partitioned import Partitioned

P = TypeVar("P", bound=Partitioned)

# A smaller share of such reports is left out in silence, so that a few cannot mark a result.
_NOTABLE_INVALID = 0.001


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

    def checks(self, tally: Tally) -> Iterator[CheckOutcome]:
        sizes = partitions_of(self.mechanism).sizes
        distinct, invalid = np.unique(sizes), tally.reports
        found: list[list[CheckOutcome]] = []
        for size in distinct:
            cohorts = np.flatnonzero(sizes == size)
            counts = tally.sums[cohorts, :size]
            invalid -= int(counts.sum())
            stages = TwoStages.of_direct(self.mechanism.response(int(cohorts[0])))
            table = (counts.sum(axis=1), counts, stages)
            found.append([*counts_in_range(*table, noise_periods(tally), len(distinct))])
        for outcomes in zip(*found, strict=True):
            yield min(outcomes, key=lambda outcome: outcome.log_p)
        yield never_sent(
            happened=invalid > _NOTABLE_INVALID * tally.reports,
            evidence=f"{invalid:,} reports name a cell that their cohort does not have",
        )
