"""The sampling frame of a metrics.toml, and the most that a draw from it can cost.

Each (metric, period) of a window is a sampling unit, as long as its probability. The units lie end
to end, the costliest first, and a device draws one point from each stratum of length 1. Lengths
are in steps of 2^-32. docs/explanation/proofs.md derives the properties of the design.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from fractions import Fraction
from itertools import accumulate, groupby
from typing import NamedTuple

from hushtally.shared.arithmetic import CERTAIN, exact, threshold_below
from hushtally.shared.budget import Budget, Cost, window_days
from hushtally.shared.periods import PERIODS, periods_between

MIN_SAMPLE_RATE = 1e-6
ONCE = "once"
"""The period of a metric with permanent noise, which is drawn and paid for only once."""

Uniform = Callable[[int], int]
"""Gives a whole number below its argument."""

# Every combination of the days, weeks and months that one window can overlap.
_CALENDARS = {
    "day": ((1, 1, 1),),
    "week": ((7, 1, 1), (7, 1, 2)),
    "month": ((28, 4, 1), (28, 5, 1), (29, 5, 1), (30, 5, 1), (30, 6, 1), (31, 5, 1), (31, 6, 1)),
    "year": ((365, 53, 12), (366, 53, 12), (366, 54, 12)),
}


class FrameEntry(NamedTuple):
    """All that sampling and budgets need to know of a metric."""

    name: str
    period: str
    """day, week, month, or ONCE."""
    threshold: int
    """The sample rate times 2^32."""
    cost: Cost
    """Of one sampling unit."""


class FrameBlock:
    """The sampled metrics of one cost and period, by name. It repeats for each period."""

    def __init__(self, entries: Sequence[FrameEntry]) -> None:
        self.entries = tuple(entries)
        self.period, self.cost = entries[0].period, entries[0].cost
        self.edges = (0, *accumulate(entry.threshold for entry in entries))
        self.length = self.edges[-1]


class FrameLayout:
    """Where each sampling unit of one window lies."""

    def __init__(self, blocks: Iterable[FrameBlock], periods: Mapping[str, int]) -> None:
        self._blocks = [block for block in blocks if block.period in periods]
        self._edges = (0, *accumulate(b.length * periods[b.period] for b in self._blocks))
        self.length = self._edges[-1]
        self._first_units = {
            entry.name: (start + offset, block.length)
            for block, start in zip(self._blocks, self._edges, strict=False)
            for entry, offset in zip(block.entries, block.edges, strict=False)
        }

    def unit(self, entry: FrameEntry, index: int) -> range:
        """The unit of a metric's first, second or later period in the window, counted from 0."""
        first, stride = self._first_units[entry.name]
        return range(first + index * stride, first + index * stride + entry.threshold)

    def unit_at(self, point: int) -> range:
        number = bisect_right(self._edges, point) - 1
        block = self._blocks[number]
        index, offset = divmod(point - self._edges[number], block.length)
        return self.unit(block.entries[bisect_right(block.edges, offset) - 1], index)

    def drawn_point(self, stratum: int, draws: Callable[[int], Uniform]) -> int:
        """The device's point in a stratum, by Deville's systematic sampling.

        Each unit gets it with the probability of its length there, and no unit is drawn twice.
        """
        # Earlier strata matter only while each would take the unit shared with the one before.
        undecided: list[tuple[range, int, int]] = []
        while True:
            edge, uniform = stratum * CERTAIN, draws(stratum)
            shared = self.unit_at(edge)
            before = edge - shared.start
            after = shared.stop - edge if before else 0
            point = edge + after + uniform(CERTAIN - after)
            if uniform(CERTAIN - before) >= after:
                break
            undecided.append((shared, edge, point))
            stratum -= 1
        for shared, edge, otherwise in reversed(undecided):
            point = otherwise if point in shared else edge
        return point

    def worst_case(self) -> Cost:
        """The sum over the strata of the largest cost in each."""
        return Cost(
            self._sum_of_maxima([block.cost.epsilon for block in self._blocks]),
            self._sum_of_maxima([block.cost.delta for block in self._blocks]),
        )

    def _sum_of_maxima(self, costs: Sequence[Fraction]) -> Fraction:
        finished = largest = Fraction(0)
        stratum = 0
        for cost, start, end in zip(costs, self._edges, self._edges[1:], strict=False):
            first, last = start // CERTAIN, (end - 1) // CERTAIN
            if first > stratum:
                finished, largest = finished + largest, Fraction(0)
            largest = max(largest, cost)
            if last > first:
                finished, largest = finished + largest + (last - first - 1) * cost, cost
            stratum = last
        return finished + largest


class WorstCase(NamedTuple):
    """The most that any device is charged, however often it runs."""

    once: Cost
    """For permanent noise, in the first window in which the device runs."""
    recurring: Cost
    """For all other metrics, in every window."""

    @property
    def total(self) -> Cost:
        return self.once.plus(self.recurring)


class SamplingFrame:
    """The metrics that a device draws together, so that their total cost is bounded."""

    def __init__(self, entries: Iterable[FrameEntry], window: str) -> None:
        self.entries = frozenset(entries)
        self.window = window
        sampled = sorted(
            (entry for entry in self.entries if entry.threshold < CERTAIN),
            key=lambda entry: (-entry.cost.epsilon, -entry.cost.delta, entry.period, entry.name),
        )
        alike = groupby(sampled, key=lambda entry: (entry.cost, entry.period))
        self.blocks = tuple(FrameBlock(list(group)) for _, group in alike)
        self._layouts: dict[date | None, FrameLayout] = {}

    def locate(self, entry: FrameEntry, day: date) -> tuple[str, FrameLayout, range]:
        """The name and layout of the window that holds a day, and the metric's unit in it."""
        if entry.period == ONCE:
            layout = self._layout(None)
            return ONCE, layout, layout.unit(entry, 0)
        first, _ = window_days(self.window, day)
        layout = self._layout(first)
        return str(first), layout, layout.unit(entry, periods_between(entry.period, first, day))

    def worst_case(self) -> WorstCase:
        """In one window, whichever of the calendar's it is."""
        costs = list(map(self._cost, self._calendars()))
        recurring = Cost(max(cost.epsilon for cost in costs), max(cost.delta for cost in costs))
        return WorstCase(self._cost({ONCE: 1}), recurring)

    def most_draws(self, entry: FrameEntry) -> int:
        """Of a sampled metric in one window: at most one from each stratum that it reaches."""
        draws = []
        for periods in self._calendars():
            layout, count = FrameLayout(self.blocks, periods), periods[entry.period]
            first, last = layout.unit(entry, 0)[0], layout.unit(entry, count - 1)[-1]
            draws.append(min(count, last // CERTAIN - first // CERTAIN + 1))
        return max(draws)

    def _calendars(self) -> list[dict[str, int]]:
        return [dict(zip(PERIODS, counts, strict=True)) for counts in _CALENDARS[self.window]]

    def _cost(self, periods: Mapping[str, int]) -> Cost:
        total = FrameLayout(self.blocks, periods).worst_case()
        for entry in self.entries:
            if entry.threshold == CERTAIN:
                total = total.plus(entry.cost.times(periods.get(entry.period, 0)))
        return total

    def _layout(self, first: date | None) -> FrameLayout:
        if first not in self._layouts:
            periods = {ONCE: 1}
            if first:
                _, last = window_days(self.window, first)
                periods = {period: periods_between(period, first, last) + 1 for period in PERIODS}
            self._layouts[first] = FrameLayout(self.blocks, periods)
        return self._layouts[first]


def sampling_window(budget: Budget | None) -> str:
    """The span for which periods are drawn together: the budget's window, or else a year."""
    return budget.window if budget and budget.window != "lifetime" else "year"


def sample_threshold(sample_rate: float) -> int:
    return threshold_below(exact(sample_rate))
