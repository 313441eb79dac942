"""Who holds which value in a plan or a trial: a built-in shape, or a population from a file."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.mechanisms import estimator_for
from hushtally.shared.domain import NONE, OTHER, Domain, Listed, Value
from hushtally.shared.errors import InputError
from hushtally.shared.mechanisms.subset import Subset
from hushtally.shared.metric import Metric
from hushtally.shared.numeric_domains import Buckets, Numbers
from hushtally.simulations.mechanisms import made_up_texts, simulator_class
from hushtally.simulations.mechanisms.common.true_shares import TrueShares
from hushtally.simulations.population import Population
from hushtally.simulations.set_populations import holders, made_up_sets

DEFAULT_CANDIDATES = 100
MAX_DEVICES = 10**10

SHAPES: dict[str, Callable[[Floats], Floats]] = {
    "zipf": lambda ranks: 1 / (ranks + 1),
    "exponential": lambda ranks: np.exp(-5 * ranks / len(ranks)),
    "normal": lambda ranks: np.exp(-18 * ((ranks + 0.5) / len(ranks) - 0.5) ** 2),
    "uniform": np.ones_like,
}
"""The weight of each rank, from 0."""


class ValueDistribution(NamedTuple):
    values: list[Value]
    """Normalised and distinct."""
    shares: Floats
    listed: int
    """How many candidates there are. Unless there are `items`, they are the first values."""
    items: dict[str, float] | None = None
    """If the values are sets: the candidates, with their shares after the cut to `max_items`."""

    def candidates(self) -> tuple[list[Value], TrueShares]:
        if self.items is not None:
            return list(self.items), TrueShares(np.array(list(self.items.values())))
        return self.values[: self.listed], TrueShares(self.shares[: self.listed])


@dataclass(frozen=True)
class PopulationSpec:
    shape: str = "zipf"
    population: Population | None = None
    """Takes the place of the shape."""
    candidates: int | None = None
    present: int | None = None
    """How many of a shape's candidates are held by anyone: all, if None."""
    names: tuple[str, ...] = ()
    """A string metric's own candidates, normalised and distinct, in place of a number of them."""

    @property
    def devices(self) -> int | None:
        """How many the population counts, if it counts devices."""
        counted = self.population.devices if self.population else None
        return counted and min(counted, MAX_DEVICES)

    def distribution(self, metric: Metric) -> ValueDistribution:
        if isinstance(metric.mechanism, Subset):
            return self._sets(metric.mechanism)
        if self.population is None:
            return self._shaped(metric)
        return self._counted(metric, self.population)

    def _sets(self, mechanism: Subset) -> ValueDistribution:
        known = list(map(str, self._known(mechanism.domain.item)))
        if self.population:
            sets, shares = self.population.values(mechanism.domain), self.population.shares
        else:
            known = known or made_up_texts(
                self.candidates or max(DEFAULT_CANDIDATES, self.present or 0)
            )
            items = [item for item in known if item not in (OTHER, NONE)]
            if self.present and self.present > len(items):
                raise InputError(f"--present cannot be more than the {len(items):,} candidates.")
            ranks = np.arange(self.present or len(items), dtype=np.float64)
            sets, shares = made_up_sets(items[: len(ranks)], SHAPES[self.shape](ranks))
        held = holders(sets, shares, mechanism.max_items)
        if not known:
            known = list(dict.fromkeys([*held, *made_up_texts(self.candidates or 0)]))
            known = known[: self.candidates]
        return ValueDistribution(
            sets, shares, len(known), {item: held.get(item, 0) for item in known}
        )

    def _shaped(self, metric: Metric) -> ValueDistribution:
        domain = metric.mechanism.domain
        count = self.candidates or max(DEFAULT_CANDIDATES, self.present or 0)
        values = self._known(domain) or _examples(metric, count)
        if isinstance(domain, Numbers):
            values.sort(key=domain.fraction)
        if self.present and self.present > len(values):
            raise InputError(f"--present cannot be more than the {len(values):,} candidates.")
        present = min(self.present or self.candidates or len(values), len(values))
        weights = np.zeros(len(values))
        weights[:present] = SHAPES[self.shape](np.arange(present, dtype=np.float64))
        if isinstance(domain, Buckets) and present == len(values):
            weights[-1] = 0  # None has no place in the shape of a range.
        return ValueDistribution(values, weights / weights.sum(), len(values))

    def _counted(self, metric: Metric, population: Population) -> ValueDistribution:
        domain = metric.mechanism.domain
        totals: dict[Value, float] = defaultdict(float)
        for value, share in zip(population.values(domain), population.shares.tolist(), strict=True):
            totals[value] += share
        listed = self._known(domain) or self._most_common(metric, totals)
        values = list(dict.fromkeys([*listed, *totals]))
        shares = np.array([totals[value] for value in values])
        return ValueDistribution(values, shares / shares.sum(), len(listed))

    def _most_common(self, metric: Metric, totals: dict[Value, float]) -> list[Value]:
        """As many as there are candidates. Any more candidates are held by nobody."""
        ranked = sorted(totals, key=totals.__getitem__, reverse=True)
        if not (self.candidates and estimator_for(metric.mechanism).needs_candidates):
            return ranked
        spare = _examples(metric, self.candidates) if self.candidates > len(ranked) else []
        return list(dict.fromkeys([*ranked, *spare]))[: self.candidates]

    def _known(self, domain: Domain) -> list[Value]:
        """The candidates, if the domain or the user names them."""
        return list(domain.labels if isinstance(domain, Listed | Buckets) else self.names)


def _examples(metric: Metric, count: int) -> list[Value]:
    return simulator_class(metric.mechanism).examples(metric.mechanism, count)
