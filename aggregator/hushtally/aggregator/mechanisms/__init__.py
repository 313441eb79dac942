"""Each mechanism's estimator: how its reports add up, and what the sums say.

Every module here is named after a mechanism. What they are built from is in `common`.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from importlib import import_module
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from hushtally.aggregator.arrays import ByteRows, Integers
from hushtally.aggregator.mechanisms.common.bit_counting import cohort_sizes
from hushtally.aggregator.mechanisms.common.hamming_weights import count_weights
from hushtally.aggregator.mechanisms.common.honest_counts import CheckOutcome
from hushtally.aggregator.model.fit import Fit
from hushtally.aggregator.model.tally import Tally
from hushtally.shared.mechanisms import Mechanism
from hushtally.shared.metric import Metric

M = TypeVar("M", bound=Mechanism)

DEFAULT_ALPHA = 0.05
DEFAULT_METHOD = "bayes"
METHODS = (DEFAULT_METHOD, "nnls")


class DecodeOptions(NamedTuple):
    candidates: tuple[str, ...] = ()
    """Normalised and distinct, without NONE."""
    alpha: float = DEFAULT_ALPHA
    method: str = DEFAULT_METHOD
    progress: bool = False


class Estimator(ABC, Generic[M]):
    methods: ClassVar[tuple[str, ...]] = (DEFAULT_METHOD,)

    def __init__(self, mechanism: M) -> None:
        self.mechanism = mechanism

    @property
    def needs_candidates(self) -> bool:
        return False

    @property
    @abstractmethod
    def columns(self) -> int:
        """How many sums a tally keeps for each cohort."""

    @abstractmethod
    def add(self, sums: Integers, cohorts: Integers, rows: ByteRows) -> Integers | None:
        """Add reports to `sums`. Raises DamagedFileError for bits that no device can send.

        Gives the number of reports in each cohort, if it learned that on the way.
        """

    @property
    def weight_stride(self) -> int:
        """The Hamming weight of one report in this many is counted, or of none for 0."""
        return 0

    @abstractmethod
    def fit(self, tally: Tally, options: DecodeOptions) -> Fit: ...

    @abstractmethod
    def checks(self, tally: Tally) -> Iterator[CheckOutcome]:
        """Tests of whether honest devices can have sent these sums."""


def implementation(mechanism: Mechanism, package: str) -> Any:
    """The `IMPLEMENTATION` of the package's module that is named after the mechanism."""
    return import_module(f"{package}.{mechanism.name}").IMPLEMENTATION


def estimator_for(mechanism: Mechanism) -> Estimator[Any]:
    estimator: Estimator[Any] = implementation(mechanism, __name__)(mechanism)
    return estimator


def empty_tally(metric: Metric) -> Tally:
    cohorts = metric.mechanism.cohorts
    columns = estimator_for(metric.mechanism).columns
    return Tally(
        metric, np.zeros(cohorts, np.int64), np.zeros((cohorts, columns), np.int64), Counter()
    )


def add_reports(tally: Tally, period: str, cohorts: Integers, rows: ByteRows) -> None:
    estimator = estimator_for(tally.metric.mechanism)
    sizes = estimator.add(tally.sums, cohorts, rows)
    if stride := estimator.weight_stride:
        for weight, count in count_weights(rows, stride).items():
            tally._weights[period, weight] += count
    tally.cohort_reports += cohort_sizes(cohorts, len(tally.sums)) if sizes is None else sizes
    tally.period_reports[period] += len(cohorts)
