"""Choosing the one value that stands for a period, in memory, so that repeats cost little."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable
from operator import add

from hushtally.client.randomness import uniform_below
from hushtally.shared.domain import real_of
from hushtally.shared.metric import Metric

_IMMUTABLE_TYPES = frozenset((str, bytes, bool, int, float))
_DRAWS = 1 << 64
_ARITHMETIC: dict[str, Callable[[float, float], float]] = {"sum": add, "max": max, "min": min}
UNION = "union"
COMBINING = frozenset((*_ARITHMETIC, UNION))
"""The values of `keep` to which every record contributes."""


class PendingValue:
    """The value chosen from the records of one metric and period that are not yet saved."""

    def __init__(self, metric: Metric, period: str, recorded: object) -> None:
        self.metric = metric
        self.period = period
        self.value = self._snapshot(recorded)
        self.weight = 1
        """How many records it stands for."""
        self._next_pick = _next_pick(self.weight)

    def add(self, recorded: object) -> None:
        self.weight += 1
        keep = self.metric.keep
        if keep in COMBINING:
            self.combine(self._snapshot(recorded))
        elif keep != "sample":
            self.value = self._snapshot(recorded)
        elif self.weight == self._next_pick:
            self.value = self._snapshot(recorded)
            self._next_pick = _next_pick(self.weight)

    def absorb(self, later: "PendingValue") -> None:
        if self.metric.keep in COMBINING:
            self.combine(later.value)
        elif later.replaces(self.weight):
            self.value = later.value
        self.weight += later.weight
        self._next_pick = _next_pick(self.weight)

    def combine(self, other: object) -> None:
        self.value = combined(self.metric.keep, self.value, other)

    def replaces(self, saved_weight: int) -> bool:
        """Whether it wins over an earlier choice, of which only the weight is known."""
        if self.metric.keep == "sample":
            return uniform_below(self.weight + saved_weight, os.urandom) < self.weight
        return self.metric.keep == "last" or is_decisive(self.metric, self.value)

    def _snapshot(self, recorded: object) -> object:
        """Something that the app cannot change later. Normalising is the slowest way to one."""
        if self.metric.keep == UNION:
            items = self.metric.mechanism.domain.normalize(recorded)
            return set(items) if isinstance(items, tuple) else None
        if self.metric.keep in _ARITHMETIC:
            return _number(recorded)
        if type(recorded) in _IMMUTABLE_TYPES:
            return recorded
        if type(recorded) is tuple or type(recorded) is list:
            items = tuple(recorded)
            if _IMMUTABLE_TYPES.issuperset(map(type, items)):
                return items
        return self.metric.mechanism.domain.normalize(recorded)


class RecordBuffer:
    """Records are offered, then submitted by the thread that wants them saved, then taken.

    Taking must need no lock: a signal handler that interrupted `offer` may be waiting for it.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget everything. The lock is new too, since a fork may have copied it while held."""
        self._lock = threading.RLock()
        self._offered: dict[tuple[str, str], PendingValue] = {}
        self._submitted: deque[PendingValue] = deque()
        self._latest_period: dict[str, str] = {}
        self._settled_period: dict[str, str] = {}

    @property
    def has_unsaved(self) -> bool:
        return bool(self._offered or self._submitted)

    def offer(self, metric: Metric, period: str, recorded: object) -> bool:
        """Whether to save at once: for a period's first value, and one that none can replace."""
        name, keep = metric.name, metric.keep
        if self._settled_period.get(name) == period:
            return False
        settles = keep == "first" or is_decisive(metric, recorded)
        with self._lock:
            is_first = self._latest_period.get(name) != period
            if not is_first and (keep == "first" or (keep == "any" and not settles)):
                return False
            if earlier := self._offered.get((name, period)):
                earlier.add(recorded)
            else:
                self._offered[name, period] = PendingValue(metric, period, recorded)
            self._latest_period[name] = period
            if settles:
                self._settled_period[name] = period
        return is_first or settles

    def submit(self) -> None:
        with self._lock:
            offered, self._offered = self._offered, {}
            self._submitted.extend(offered.values())

    def take(self) -> list[PendingValue]:
        """All that was submitted, as one value for each metric and period."""
        merged: dict[tuple[str, str], PendingValue] = {}
        while True:
            try:
                later = self._submitted.popleft()
            except IndexError:
                return list(merged.values())
            earlier = merged.setdefault((later.metric.name, later.period), later)
            if earlier is not later:
                earlier.absorb(later)

    def put_back(self, taken: list[PendingValue]) -> None:
        """Undo `take`, for values that could not be saved."""
        self._submitted.extendleft(reversed(taken))
        # Merging keeps the queue short while the state cannot be used.
        self._submitted.extendleft(reversed(self.take()))


def combined(keep: str, first: object, second: object) -> object:
    """Of two numbers or two sets, of which either may be None. The first set is changed."""
    if isinstance(first, set) and isinstance(second, set):
        first |= second
        return first
    if isinstance(first, float) and isinstance(second, float):
        return _ARITHMETIC[keep](first, second)
    return second if first is None else first


def is_decisive(metric: Metric, recorded: object) -> bool:
    """Whether it is a true value under `keep = "any"`."""
    if metric.keep != "any" or recorded is False:
        return False
    domain = metric.mechanism.domain
    return domain.normalize(recorded) == domain.normalize(True)


def _number(recorded: object) -> float | None:
    """Not clamped to the metric's range: only the result is."""
    try:
        number = real_of(recorded)
    except Exception:
        return None
    return None if math.isnan(number) else number


def _next_pick(count: int) -> int:
    """Which record next replaces a uniform sample of `count`, so that few records need a draw.

    The sample outlasts record m with probability count / m.
    """
    return count * _DRAWS // (uniform_below(_DRAWS, os.urandom) + 1) + 1
