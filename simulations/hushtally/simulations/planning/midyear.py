"""Planning a file again, so that devices can move to it within a year.

A device draws one random point in each stratum of the sampling frame (see shared/sampling.py), and
the points do not depend on the file. While each block of the sampling frame keeps its cost and its
length, a point seldom leaves its period or changes its cost, whichever metric it falls in. A device
that updates then mostly pays what either file alone would charge. So added metrics take their
sample rates from others of the same epsilon and period.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from hushtally.shared.arithmetic import exact
from hushtally.shared.costs import frame_of
from hushtally.shared.metric import Metric
from hushtally.shared.sampling import MIN_SAMPLE_RATE
from hushtally.shared.yearly_cost import MOST_IN_A_YEAR
from hushtally.simulations.planning.allocation import Allocation, Tradeoff
from hushtally.simulations.planning.rounding import round_down

_ROUNDING = 0.99
"""Rates of three digits fill at least this much of their strata."""
_UNEVEN = 1.2
"""To spare other metrics a new version, a rate may be this many times off its fair share."""
_RATE_DIGITS = 4
# At 1, a metric would leave the frame.
_HIGHEST_RATE = 0.9999
_COST_STEPS = 10_000


class Revision(NamedTuple):
    added: dict[str, tuple[float, float]]
    """The epsilon and sample rate of each metric that the earlier plan had no room for."""
    rates: dict[str, float]
    """Of the other metrics that change."""
    displacing: list[str]
    """Added metrics that need a block of their own. They move some points to other periods."""


class _Block(NamedTuple):
    """What, besides epsilon, sets a block of the frame apart."""

    period: str
    delta: float


class _Pool:
    """The sampled metrics of one epsilon. A length is a number of answers in a year."""

    def __init__(self, metrics: Sequence[Metric], weights: Mapping[str, float]) -> None:
        self.metrics, self.epsilon = metrics, metrics[0].epsilon
        self.length = sum(map(_length, metrics))
        self.target = self.length
        self.added: dict[Tradeoff, _Block] = {}
        # The earlier plan's weights show in its rates, and need not be given again.
        usual = statistics.median(_length(m) / weights.get(m.name, 1) for m in metrics)
        self.weights = {m.name: weights.get(m.name, _length(m) / usual) for m in metrics}

    def loss_with(self, tradeoff: Tradeoff) -> float:
        others = sum(self.weights.values()) + sum(each.weight for each in self.added)
        share = tradeoff.weight / (others + tradeoff.weight)
        rate = min(1, self.target * share / tradeoff.charges)
        return Allocation(tradeoff, self.epsilon, rate).loss - others * math.log(1 - share)

    def rates(self, pinned: Collection[str]) -> dict[str, float]:
        blocks: dict[_Block, dict[str, float]] = defaultdict(dict)
        for metric in self.metrics:
            blocks[_block(metric)][metric.name] = _length(metric)
        scale = self.target / self.length
        targets = {key: scale * sum(block.values()) for key, block in blocks.items()}
        weights = self.weights | {each.name: each.weight for each in self.added}
        longest, shipped = max(targets, key=targets.__getitem__), set(targets)
        for each, key in self.added.items():
            blocks[key][each.name] = 0
        if others := [key for key in blocks if key not in shipped]:
            shares = {p: sum(map(weights.__getitem__, blocks[p])) for p in (longest, *others)}
            each_weight = targets[longest] / sum(shares.values())
            targets |= {key: share * each_weight for key, share in shares.items()}
        return {
            name: _rate(length / MOST_IN_A_YEAR[key.period])
            for key, block in blocks.items()
            for name, length in _resized(block, targets[key], weights, pinned).items()
        }


def revise(
    metrics: Sequence[Metric],
    budget: float,
    weights: Mapping[str, float],
    pinned: Collection[str],
    tradeoff_of: Callable[[Metric], Tradeoff],
) -> Revision | None:
    """None if no sampled metric with fresh noise can make room. The result may not fit."""
    by_epsilon = defaultdict(list)
    for metric in metrics:
        if metric.sample_rate < 1 and not metric.memoize:
            by_epsilon[metric.epsilon].append(metric)
    pools = [_Pool(alike, weights) for alike in by_epsilon.values()]
    unsampled = [m for m in metrics if m.sample_rate == 1 and m.name not in pinned]
    # A new sample rate would make devices pay for permanent noise again.
    unchanged = [m for m in metrics if m not in unsampled and (m.memoize or m.sample_rate == 1)]
    added = _not_planned(pools, unsampled, exact(budget) - _cost(unchanged))
    pools = [pool for pool in pools if pool.target]
    adjustable = [pool for pool in pools if any(m.name not in pinned for m in pool.metrics)]
    if added and (not adjustable or any(metric.name in pinned for metric in added)):
        return None
    epsilons, displacing = {}, []
    for metric in added:
        tradeoff = tradeoff_of(metric)
        alike = [p for p in adjustable if _block(metric) in map(_block, p.metrics)]
        _, index = min((p.loss_with(tradeoff), adjustable.index(p)) for p in alike or adjustable)
        adjustable[index].added[tradeoff] = _block(metric)
        if not alike:
            displacing.append(metric.name)
        epsilons[metric.name] = adjustable[index].epsilon
    rates = {name: rate for pool in pools for name, rate in pool.rates(pinned).items()}
    if not epsilons.keys() <= rates.keys():
        return None
    keys = {name: (epsilon, rates.pop(name)) for name, epsilon in epsilons.items()}
    return Revision(keys, rates, displacing)


def _not_planned(
    pools: Sequence[_Pool], unsampled: Sequence[Metric], room: Fraction
) -> list[Metric]:
    """The added metrics. Each pool's target becomes its length in the earlier plan.

    That plan nearly filled the budget, with a whole number of answers for each pool. So it is taken
    to be the choice of unsampled metrics, and of partly filled strata, that fills it best.
    """
    costs = [_cost([metric]) for metric in unsampled]
    whole = {pool: math.floor(pool.length / _ROUNDING) for pool in pools}
    whole = {pool: min(count, math.ceil(pool.length)) for pool, count in whole.items()}
    if sum(count * exact(pool.epsilon) for pool, count in whole.items()) > room:
        whole = dict.fromkeys(pools, 0)
    # One entry for each stratum that the earlier plan may or may not have had.
    partial = [pool for pool in pools for _ in range(math.ceil(pool.length) - whole[pool])]
    left = room - sum(count * exact(pool.epsilon) for pool, count in whole.items())
    spare, chosen = _best_fill([*(exact(pool.epsilon) for pool in partial), *costs], left)
    # Rates that were set by hand, or around pinned metrics, need not end where strata do.
    left = room - _cost([metric for pool in pools for metric in pool.metrics])
    spare_as_given, kept = _best_fill(costs, left)
    if not 0 <= spare_as_given < spare:
        kept = tuple(index - len(partial) for index in chosen)
        for pool in pools:
            answers = whole[pool] + sum(partial[i] is pool for i in chosen if i < len(partial))
            if not _ROUNDING * answers <= pool.length <= answers:
                pool.target = answers
    dropped = [metric for pool in pools if not pool.target for metric in pool.metrics]
    return dropped + [metric for index, metric in enumerate(unsampled) if index not in kept]


def _best_fill(costs: Sequence[Fraction], room: Fraction) -> tuple[Fraction, tuple[int, ...]]:
    """What is left by the subset that leaves least, and its indexes. Earlier ones win ties."""
    subsets: dict[int, tuple[Fraction, tuple[int, ...]]] = {_COST_STEPS: (room, ())}
    for index, cost in enumerate(costs):
        for left, chosen in list(subsets.values()):
            if cost <= left:
                step = math.floor((left - cost) / room * _COST_STEPS)
                subsets.setdefault(step, (left - cost, (*chosen, index)))
    return subsets[min(subsets)]


def _resized(
    lengths: Mapping[str, float],
    target: float,
    weights: Mapping[str, float],
    pinned: Collection[str],
) -> dict[str, float]:
    """New lengths for as few of a block's metrics as will bring it to the target."""
    free = {name: length for name, length in lengths.items() if name not in pinned}
    excess = sum(lengths.values()) - target
    if not free or sum(free.values()) <= excess:
        return {}
    fair = (sum(free.values()) - excess) / sum(map(weights.__getitem__, free))
    usual = {name: round(length / weights[name], 9) for name, length in free.items() if length}
    typical = statistics.median(usual.values()) if usual else fair
    changed = [n for n in free if not 1 / _UNEVEN <= usual.get(n, 0) / typical <= _UNEVEN]
    if not changed and math.isclose(sum(lengths.values()), target):
        return {}
    others = [name for name in free if name not in changed]
    others.sort(key=lambda name: (usual[name], free[name]), reverse=fair < typical)
    while True:
        weight = sum(map(weights.__getitem__, changed))
        share = (sum(map(free.__getitem__, changed)) - excess) / weight if changed else 0
        if not others or 1 / _UNEVEN <= share / fair <= _UNEVEN:
            return {name: share * weights[name] for name in changed}
        changed.append(others.pop(0))


def _block(metric: Metric) -> _Block:
    return _Block(metric.period, metric.delta)


def _rate(rate: float) -> float:
    return max(MIN_SAMPLE_RATE, round_down(min(rate, _HIGHEST_RATE), _RATE_DIGITS))


def _length(metric: Metric) -> float:
    return metric.sample_rate * MOST_IN_A_YEAR[metric.period]


def _cost(metrics: Sequence[Metric]) -> Fraction:
    return frame_of(metrics, "year").worst_case().total.epsilon
