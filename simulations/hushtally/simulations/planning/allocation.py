"""Sharing a yearly budget among metrics, for the least weighted geometric mean of the variances.

First each metric gets the epsilon and sample rate that would be best if only the average cost
counted. But a device gives a whole number of answers, and the budget must hold for the costliest
draw. So sampled metrics are then put in pools, each with one cost per answer and a whole number of
answers a year.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from hushtally.aggregator.arrays import Floats
from hushtally.shared.arithmetic import CERTAIN, exact
from hushtally.shared.budget import Cost
from hushtally.shared.guarantee import MIN_EPSILON
from hushtally.shared.sampling import (
    MIN_SAMPLE_RATE,
    ONCE,
    FrameEntry,
    SamplingFrame,
    sample_threshold,
)
from hushtally.shared.yearly_cost import MOST_IN_A_YEAR
from hushtally.simulations.planning.accuracy import NoiseCurve
from hushtally.simulations.planning.rounding import round_down

PERMANENT_MUST_GAIN = 2.0
"""Permanent noise shows when a value changes, and pooling periods does not reduce it. So it is
kept only if it lowers the variance this many times."""

_GRID_POINTS = 400
_BISECTIONS = 18
_PRICES = (1e-12, 1e12)
_RATE_FACTORS = (1e-9, 1e9)
_SMALL_RATE = 1e-4
# Metrics whose best costs are this near always share a pool.
_POOL_RATIO = 1.15
# Another pool must lower the geometric mean of the variances by this much.
_POOL_PENALTY = 0.005


@dataclass(frozen=True, eq=False)
class Tradeoff:
    """A metric with one kind of noise: how its cost and its variance follow from its keys."""

    name: str
    weight: float
    period: str
    """ONCE with permanent noise."""
    highest_epsilon: float
    curve: NoiseCurve
    device_variance: float
    lifetime_ratio: float | None = None
    values: int = 1
    """How many permanent responses it pays for."""

    @property
    def charges(self) -> int:
        return MOST_IN_A_YEAR[self.period]

    @property
    def multiplier(self) -> float:
        """The cost of one charge, over epsilon."""
        return self.values * (self.lifetime_ratio or 1)

    @cached_property
    def _grid(self) -> tuple[Floats, Floats]:
        epsilons = np.geomspace(MIN_EPSILON, self.highest_epsilon, _GRID_POINTS)
        return epsilons, self.curve.at(epsilons)

    def log_variance(self, noise: Floats, rate: Floats | float) -> Floats:
        penalty = PERMANENT_MUST_GAIN if self.lifetime_ratio else 1
        logs: Floats = np.log(penalty * (noise + self.device_variance * (1 - rate)) / rate)
        return logs

    def at_price(self, price: float) -> "Allocation":
        """The best keys, with `price` as the Lagrange multiplier of the average cost."""
        epsilons, noise = self._grid
        costs = self.charges * self.multiplier * epsilons
        rates = np.minimum(1, self.weight / (price * costs))
        best = np.argmin(self.weight * self.log_variance(noise, rates) + price * costs * rates)
        return Allocation(self, float(epsilons[best]), float(rates[best]))


class Allocation(NamedTuple):
    """The epsilon and sample rate that one metric gets."""

    tradeoff: Tradeoff
    epsilon: float
    rate: float

    @property
    def unit_cost(self) -> float:
        return self.tradeoff.multiplier * self.epsilon

    @property
    def average_cost(self) -> float:
        return self.tradeoff.charges * self.unit_cost * self.rate

    @property
    def loss(self) -> float:
        tradeoff = self.tradeoff
        return tradeoff.weight * float(
            tradeoff.log_variance(tradeoff.curve.at(self.epsilon), self.rate)
        )

    def rounded(self) -> "Allocation":
        epsilon, rate = round_down(self.epsilon), round_down(min(1, self.rate))
        return Allocation(self.tradeoff, max(MIN_EPSILON, epsilon), max(MIN_SAMPLE_RATE, rate))

    def frame_entry(self) -> FrameEntry:
        tradeoff = self.tradeoff
        # As in `Definition.with_noise`.
        each = exact(round(self.epsilon * (tradeoff.lifetime_ratio or 1), 9))
        cost = Cost(each * tradeoff.values)
        return FrameEntry(tradeoff.name, tradeoff.period, sample_threshold(self.rate), cost)


def allocate(
    fresh: Sequence[Tradeoff],
    permanent: Sequence[Tradeoff],
    pinned: Sequence[FrameEntry],
    budget: float,
) -> list[Allocation] | None:
    """None if nothing fits. `permanent` has the metrics that may also keep permanent noise."""
    plans = [
        plan
        for proposal in _proposals(fresh, permanent, pinned, budget)
        if (plan := _fitted(proposal, pinned, budget)) is not None
    ]
    return min(plans, key=_loss, default=None)


def _proposals(
    fresh: Sequence[Tradeoff],
    permanent: Sequence[Tradeoff],
    pinned: Sequence[FrameEntry],
    budget: float,
) -> Iterator[list[Allocation]]:
    room = float(exact(budget) - _worst_case(pinned))
    if room > 0:
        for tradeoffs in _choices_of_noise(fresh, permanent, room):
            yield _pooled(tradeoffs, room)
    # A pinned metric that is seldom drawn leaves most of an answer for others of the same cost.
    for cost in sorted({entry.cost.epsilon for entry in pinned if entry.threshold < CERTAIN}):
        rates = {each: _SMALL_RATE * each.weight / each.charges for each in fresh}
        yield [Allocation(t, min(float(cost), t.highest_epsilon), rates[t]) for t in fresh]


def _choices_of_noise(
    fresh: Sequence[Tradeoff], permanent: Sequence[Tradeoff], budget: float
) -> Iterator[list[Tradeoff]]:
    """Fresh noise for all, and then permanent noise for those that it would gain the most."""
    yield list(fresh)
    price = _price(fresh, budget)

    def lagrangian(tradeoff: Tradeoff) -> float:
        allocation = tradeoff.at_price(price)
        return (allocation.loss + price * allocation.average_cost) / tradeoff.weight

    chosen = {tradeoff.name: tradeoff for tradeoff in fresh}
    gains = {each: lagrangian(chosen[each.name]) - lagrangian(each) for each in permanent}
    gaining = sorted((each for each in gains if gains[each] > 0), key=lambda each: -gains[each])
    for _, alike in groupby(gaining, key=lambda each: math.floor(gains[each])):
        chosen |= {each.name: each for each in alike}
        yield list(chosen.values())


def _price(tradeoffs: Sequence[Tradeoff], budget: float) -> float:
    """The least Lagrange multiplier at which the average cost is within the budget."""
    low, high = _PRICES
    for _ in range(_BISECTIONS):
        middle = math.sqrt(low * high)
        spend = sum(tradeoff.at_price(middle).average_cost for tradeoff in tradeoffs)
        low, high = (low, middle) if spend <= budget else (middle, high)
    return high


def _pooled(tradeoffs: Sequence[Tradeoff], budget: float) -> list[Allocation]:
    price = _price(tradeoffs, budget)
    ideal = [tradeoff.at_price(price) for tradeoff in tradeoffs]
    plan = [each.rounded() for each in ideal if each.rate == 1]
    sampled = sorted((each for each in ideal if each.rate < 1), key=lambda each: -each.unit_cost)
    if sampled:
        room = budget - sum(each.average_cost for each in plan)
        scale = max(room, MIN_EPSILON) / sum(each.average_cost for each in sampled)
        penalty = _POOL_PENALTY * sum(tradeoff.weight for tradeoff in tradeoffs)
        # Devices draw permanent noise apart from the rest.
        for is_once in (False, True):
            group = [each for each in sampled if (each.tradeoff.period == ONCE) == is_once]
            plan += _best_pools(group, scale, penalty)
    return plan


def _best_pools(ideal: Sequence[Allocation], scale: float, penalty: float) -> list[Allocation]:
    """The best way to cut a list, which is in order of cost, into pools: a dynamic program."""
    levels = [math.floor(math.log(each.unit_cost, _POOL_RATIO)) for each in ideal]
    cuts = [
        index + 1 for index, (one, other) in enumerate(pairwise([*levels, None])) if one != other
    ]
    best: dict[int, tuple[float, list[Allocation]]] = {0: (0.0, [])}
    for end in cuts:
        pools = {start: _best_pool(ideal[start:end], scale) for start in best}
        losses = {start: best[start][0] + _loss(pool) + penalty for start, pool in pools.items()}
        start = min(losses, key=losses.__getitem__)
        best[end] = losses[start], best[start][1] + pools[start]
    return best[len(ideal)][1]


def _best_pool(ideal: Sequence[Allocation], scale: float) -> list[Allocation]:
    budget = scale * sum(each.average_cost for each in ideal)
    wanted = scale * sum(each.tradeoff.charges * each.rate for each in ideal)
    tradeoffs = [each.tradeoff for each in ideal]
    highest = min(tradeoff.multiplier * tradeoff.highest_epsilon for tradeoff in tradeoffs)

    def pool(answers: int) -> list[Allocation]:
        cost = min(budget / answers, highest)
        rates = _shared_out(tradeoffs, answers)
        return [Allocation(each, cost / each.multiplier, rates[each]) for each in tradeoffs]

    counts = {math.floor(wanted), math.ceil(wanted), math.ceil(1.2 * wanted)}
    return min((pool(max(1, count)) for count in sorted(counts)), key=_loss)


def _shared_out(tradeoffs: Sequence[Tradeoff], answers: float) -> dict[Tradeoff, float]:
    """Sample rates that share the answers by weight. What one cannot use goes to the others."""
    rates, weight = {}, sum(tradeoff.weight for tradeoff in tradeoffs)
    for tradeoff in sorted(tradeoffs, key=lambda each: each.charges / each.weight):
        share = tradeoff.weight / max(weight, tradeoff.weight)
        rates[tradeoff] = min(1, answers * share / tradeoff.charges)
        answers, weight = answers - rates[tradeoff] * tradeoff.charges, weight - tradeoff.weight
    return rates


def _fitted(
    proposal: Sequence[Allocation], pinned: Sequence[FrameEntry], budget: float
) -> list[Allocation] | None:
    """Rounded, and with the sample rates scaled to the most that the exact worst case allows."""

    def scaled(factor: float) -> list[Allocation] | None:
        plan = [
            (each._replace(rate=each.rate * factor) if each.rate < 1 else each).rounded()
            for each in proposal
        ]
        entries = [*pinned, *(each.frame_entry() for each in plan)]
        return plan if _worst_case(entries) <= exact(budget) else None

    if all(entry.threshold == CERTAIN for entry in pinned) and (plan := scaled(1)):
        return plan
    low, high = _RATE_FACTORS
    for _ in range(_BISECTIONS):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if scaled(middle) else (low, middle)
    return scaled(low)


def _worst_case(entries: Sequence[FrameEntry]) -> Fraction:
    return SamplingFrame(entries, "year").worst_case().total.epsilon


def _loss(plan: Sequence[Allocation]) -> float:
    return sum(each.loss for each in plan)
