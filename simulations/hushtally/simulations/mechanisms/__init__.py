"""Each mechanism's simulator: its randomizer for many devices at once, and its error formulas."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar, cast

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from hushtally.aggregator.arrays import ByteRows, Integers
from hushtally.aggregator.mechanisms import implementation
from hushtally.aggregator.mechanisms.common.rates import Rates
from hushtally.shared.domain import NONE, Listed, Value
from hushtally.shared.mechanisms import Mechanism
from hushtally.shared.metric import Metric
from hushtally.shared.numeric_domains import Buckets
from hushtally.simulations.mechanisms.common.true_shares import TrueShares

M = TypeVar("M", bound=Mechanism)

Responses = NDArray[Any]
"""Permanent responses, with one device along the first axis."""
Keys = dict[str, Any]
"""Keys of a metric's table in metrics.toml."""


class CountModel(NamedTuple):
    """The count of reports from which one value's share is estimated."""

    rates: Rates
    per_report: float = 1
    """How many of a report's bits enter the count, on average."""


class Simulator(ABC, Generic[M]):
    """Devices of one metric. In each method, `held` gives each device's index into `values`."""

    measure: ClassVar[str] = "share"
    """The column of the estimates that holds the answer: "share" or "mean"."""

    def __init__(self, metric: Metric, values: Sequence[Value]) -> None:
        self.metric = metric
        self.mechanism = cast(M, metric.mechanism)
        self.values = values

    def draw_cohorts(self, devices: int, rng: Generator) -> Integers:
        return rng.integers(self.mechanism.cohorts, size=devices)

    @abstractmethod
    def permanent(self, held: Integers, cohorts: Integers, rng: Generator) -> Responses: ...

    @abstractmethod
    def fresh(self, responses: Responses, cohorts: Integers, rng: Generator) -> ByteRows: ...

    def encode(self, held: Integers, cohorts: Integers, rng: Generator) -> ByteRows:
        """One report from each device, distributed as the real Encoder's are."""
        return self.fresh(self.permanent(held, cohorts, rng), cohorts, rng)

    @abstractmethod
    def draw_sums(
        self, counts: Integers, periods: int, rng: Generator
    ) -> tuple[Integers, Integers]:
        """A tally's `cohort_reports` and `sums`, from their exact distribution.

        counts[i] devices hold values[i], and each reports it in every one of the periods.
        """

    @abstractmethod
    def std_error(self, shares: TrueShares, devices: int, periods: int) -> float:
        """The root mean square error of the unbiased estimates, by formula.

        shares.each[i] is the share of values[i].
        """

    def device_variance(self, shares: TrueShares) -> float:
        """The sampling variance of the estimates from one device, averaged over their rows."""
        if self.measure == "share":
            return max(0.0, shares.total - shares.squares) / shares.count
        present = [index for index, value in enumerate(self.values) if value != NONE]
        weights = shares.each[present]
        if not weights.any():
            return 0.0
        numbers = np.array([self.values[index] for index in present], np.float64)
        deviations = numbers - np.average(numbers, axis=0, weights=weights)
        return float(np.mean(weights @ deviations**2) / weights.sum() ** 2)

    @abstractmethod
    def evidence(self, cohort: int, bits: int) -> float:
        """For the audit: a score that is higher the more a report suggests values[0] over [1]."""

    def truth(self, counts: Integers) -> dict[str, float]:
        """What each row of the estimates should say, by its `value`. Absent rows should say 0."""
        totals: Counter[str] = Counter()
        for value, count in zip(self.values, counts.tolist(), strict=True):
            totals[str(value)] += count
        devices = totals.total()
        return {value: count / devices for value, count in totals.items()}

    def candidates(self) -> list[str]:
        """What to decode against, if the estimator needs candidates."""
        return [str(value) for value in self.values]

    def count_model(self, periods: int) -> CountModel | None:
        """None if an estimate is close to normal, with about the same variance at any share."""
        return None

    def discoverable_share(self, devices: int, periods: int) -> float:
        """The smallest share that is found at all, if the decoder must search for its values."""
        return 0.0

    def curator_error(self, devices: int) -> float | None:
        """The standard error of a trusted curator at one report's epsilon. None if unknown."""
        if self.measure != "share":
            return None
        # Laplace noise on each count. One device's change of value moves two counts.
        return 2 * math.sqrt(2) / (self.metric.epsilon * devices)

    @classmethod
    def example_keys(cls, kind: str, count: int) -> Keys | None:
        """Example values for the keys that a kind requires, such as a number's `low` and `high`.

        They stand in for those that a user leaves out, and suit about `count` distinct values.
        None if this mechanism does not serve the kind, or the kind requires none.
        """
        return None

    @classmethod
    def settings(cls, mechanism: M, count: int) -> list[Keys]:
        """The sets of keys, such as `bits`, that `plan` should try for `count` distinct values.

        `mechanism` has the defaults. `plan` skips sets that metrics.toml would refuse, and calls
        `std_error` for each of the rest, so a few dozen are plenty.
        """
        return [{}]

    @classmethod
    def examples(cls, mechanism: M, count: int) -> list[Value]:
        """Distinct normalised values for made-up populations: `count` of them at the most.

        The audit uses two, so those two should be as far apart as any.
        """
        if isinstance(mechanism.domain, Listed):
            return list(mechanism.domain.labels[:count])
        return [*made_up_texts(count)]


def made_up_texts(count: int) -> list[str]:
    return [f"v{rank}" for rank in range(1, count + 1)]


def simulator_class(mechanism: Mechanism) -> type[Simulator[Any]]:
    return cast(type[Simulator[Any]], implementation(mechanism, __name__))


def simulator_for(metric: Metric, values: Sequence[Value]) -> Simulator[Any]:
    return simulator_class(metric.mechanism)(metric, values)


def listed_indices(domain: Listed | Buckets, values: Sequence[Value]) -> Integers:
    return np.array([domain.index[value] for value in values], np.int64)


def totals_by(indices: Integers, counts: Integers, size: int) -> Integers:
    """The sum of the counts at each index."""
    return np.bincount(indices.ravel(), counts.ravel(), size).astype(np.int64)
