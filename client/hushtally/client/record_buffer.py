"""Choosing the one value that stands for a period, in memory, so that repeats cost little."""

import os
import threading

from hushtally.client.randomness import uniform_below
from hushtally.shared.metric import Metric

_UNCHANGING_TYPES = frozenset((str, bytes, bool, int, float))
_DRAWS = 1 << 64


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
        if self.metric.keep != "sample":
            self.value = self._snapshot(recorded)
        elif self.weight == self._next_pick:
            self.value = self._snapshot(recorded)
            self._next_pick = _next_pick(self.weight)

    def absorb(self, later: "PendingValue") -> None:
        if later.replaces(self.weight):
            self.value = later.value
        self.weight += later.weight
        self._next_pick = _next_pick(self.weight)

    def replaces(self, saved_weight: int) -> bool:
        """Whether it wins over an earlier choice, of which only the weight is known."""
        if self.metric.keep == "sample":
            return uniform_below(self.weight + saved_weight, os.urandom) < self.weight
        return self.metric.keep == "last" or _is_decisive(self.metric, self.value)

    def _snapshot(self, recorded: object) -> object:
        """Something that the app cannot change later. Normalising is the slowest way to one."""
        if type(recorded) in _UNCHANGING_TYPES:
            return recorded
        if type(recorded) is tuple or type(recorded) is list:
            items = tuple(recorded)
            if _UNCHANGING_TYPES.issuperset(map(type, items)):
                return items
        return self.metric.mechanism.domain.normalize(recorded)


class RecordBuffer:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget everything. The lock is new too, since a fork may have copied it while held."""
        self._lock = threading.RLock()
        self.unsaved: dict[tuple[str, str], PendingValue] = {}
        self._latest_period: dict[str, str] = {}
        self._settled_period: dict[str, str] = {}

    def offer(self, metric: Metric, period: str, recorded: object) -> bool:
        """Whether to save at once: for a period's first value, and for one that settles it."""
        name, keep = metric.name, metric.keep
        if self._settled_period.get(name) == period:
            return False
        settles = keep == "first" or _is_decisive(metric, recorded)
        with self._lock:
            is_first = self._latest_period.get(name) != period
            if not is_first and (keep == "first" or (keep == "any" and not settles)):
                return False
            if earlier := self.unsaved.get((name, period)):
                earlier.add(recorded)
            else:
                self.unsaved[name, period] = PendingValue(metric, period, recorded)
            self._latest_period[name] = period
            if settles:
                self._settled_period[name] = period
        return is_first or settles

    def take(self) -> list[PendingValue]:
        with self._lock:
            unsaved, self.unsaved = self.unsaved, {}
        return list(unsaved.values())

    def put_back(self, choices: list[PendingValue]) -> None:
        """Undo `take`, for choices that could not be saved."""
        with self._lock:
            for choice in choices:
                key = (choice.metric.name, choice.period)
                if later := self.unsaved.get(key):
                    choice.absorb(later)
                self.unsaved[key] = choice


def _is_decisive(metric: Metric, recorded: object) -> bool:
    if metric.keep != "any" or recorded is False:
        return False
    domain = metric.mechanism.domain
    return domain.normalize(recorded) == domain.normalize(True)


def _next_pick(count: int) -> int:
    """Which record next replaces a uniform sample of `count`, so that few records need a draw.

    The sample outlasts record m with chance count / m.
    """
    return count * _DRAWS // (uniform_below(_DRAWS, os.urandom) + 1) + 1
