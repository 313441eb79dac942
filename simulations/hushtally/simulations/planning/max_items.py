"""Choosing a set's `max_items`: a higher one adds noise, and a lower one cuts more sets."""

import math
from typing import NamedTuple

import numpy as np

from hushtally.aggregator.mechanisms.subset import subset_rates
from hushtally.shared.errors import MetricsError
from hushtally.shared.item_sets import items_of
from hushtally.shared.kinds.item_set import LARGEST_MAX_ITEMS
from hushtally.shared.mechanisms.subset import Subset
from hushtally.simulations.definition import Definition
from hushtally.simulations.population_spec import PopulationSpec
from hushtally.simulations.sampling import expected_reports, sampling_factor
from hushtally.simulations.set_populations import holders

COMMON_ITEMS = 10
"""The errors are those of so many of the commonest items, which are what a cut harms."""

_TRIED = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64, 96, LARGEST_MAX_ITEMS)


class ItemLimit(NamedTuple):
    max_items: int
    sets_cut: float
    """The share of devices."""
    std_error: float
    bias: float
    """The root mean square of what the cut takes from the shares."""

    @property
    def total_error(self) -> float:
        return math.hypot(self.std_error, self.bias)

    def document(self) -> dict[str, float]:
        return {**self._asdict(), "total_error": self.total_error}


def item_limits(
    definition: Definition, population: PopulationSpec, devices: int, periods: int
) -> list[ItemLimit]:
    """The metric's own `max_items` and others, in rising order. Empty if it is not a set."""
    metric = definition.metric()
    if not isinstance(metric.mechanism, Subset):
        return []
    held = population.distribution(metric)
    sizes = np.array([len(items_of(value)) for value in held.values])
    whole = dict(list(holders(held.values, held.shares).items())[:COMMON_ITEMS])
    true = np.array(list(whole.values()))
    enough = next((most for most in _TRIED if most >= sizes.max()), LARGEST_MAX_ITEMS)
    reports = expected_reports(metric, devices)
    limits = {}
    for most in sorted({metric.mechanism.max_items, *(m for m in _TRIED if m <= enough)}):
        try:
            mechanism = definition.changed({"max_items": most}).metric().mechanism
        except MetricsError:  # Too many for its `bits`.
            continue
        assert isinstance(mechanism, Subset)
        kept = holders(held.values, held.shares, most)
        capped = np.array([kept[item] for item in whole])
        if_absent, slope = subset_rates(mechanism, periods).share_variance(reports * periods)
        sampling = capped * (1 - capped) * sampling_factor(metric, devices, periods)
        limits[mechanism.max_items] = ItemLimit(
            mechanism.max_items,
            float(held.shares[sizes > most].sum()),
            math.sqrt(np.mean(if_absent + slope * capped + sampling)),
            math.sqrt(np.mean((true - capped) ** 2)),
        )
    return list(limits.values())


def best_limit(limits: list[ItemLimit]) -> ItemLimit:
    return min(limits, key=lambda limit: limit.total_error)
