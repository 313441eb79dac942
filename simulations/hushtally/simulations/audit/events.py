"""Events by which an attacker might tell two values apart, and the choice among them."""

from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushtally.aggregator.arrays import Floats, Integers
from hushtally.simulations.audit.bounds import epsilon_at_least
from hushtally.simulations.audit.sampling import Sample

# The trial data only rank events, so their bounds need less confidence than the final one.
RANKING_RISK = 0.01

_MOST_THRESHOLDS = 48
_BIT_EVENTS_KEPT = 4


class Event(NamedTuple):
    """The evidence for one value reaches a threshold, and perhaps one bit has a certain state.

    A bit that lacks its noise gives away only the few devices whose value sets it. The evidence
    alone would not show that.
    """

    favours: int
    """Which of the pair: 0 or 1."""
    threshold: float
    bit: int | None = None
    state: int = 1

    def count(self, sample: Sample) -> int:
        happens = _toward(self.favours, sample) >= self.threshold
        if self.bit is not None:
            happens &= (sample.rows[:, self.bit // 8] >> self.bit % 8 & 1) == self.state
        return int(happens.sum())


class Ranked(NamedTuple):
    bound: float
    event: Event


def choose_events(samples: list[Sample], delta: float) -> list[Ranked]:
    """The events with the highest bounds, best first, from a sample of each of the pair."""
    plain, with_bit = [], []
    for favours in (0, 1):
        thresholds = _thresholds(_toward(favours, samples[favours]))
        own, other = (
            _counts(samples[side], favours, thresholds) for side in (favours, 1 - favours)
        )
        devices = len(samples[0].scores)
        bounds = epsilon_at_least(own, devices, other, devices, delta, RANKING_RISK)
        best, *others = _best_of_each_column(bounds, favours, thresholds)
        plain.append(best)
        with_bit += others
    with_bit.sort(key=attrgetter("bound"), reverse=True)
    return sorted(plain + with_bit[:_BIT_EVENTS_KEPT], key=attrgetter("bound"), reverse=True)


def most_distinct(samples: list[Sample]) -> int:
    """The sample with a bit that is most unlike that bit in all the other samples."""
    devices = len(samples[0].scores)
    own = np.array([_bit_states(sample).sum(axis=0) for sample in samples])
    rest = devices * (len(samples) - 1)
    bounds = epsilon_at_least(own, devices, own.sum(axis=0) - own, rest, 0, RANKING_RISK)
    return int(bounds.max(axis=1).argmax())


def _toward(favours: int, sample: Sample) -> Floats:
    return -sample.scores if favours else sample.scores


def _thresholds(scores: Floats) -> Floats:
    distinct = np.unique(scores)
    if len(distinct) <= _MOST_THRESHOLDS:
        return distinct
    # The strongest events lie in the upper tail, so the thresholds are densest there.
    tails = np.geomspace(1, 1 / len(scores), _MOST_THRESHOLDS)
    return np.unique(np.quantile(scores, 1 - tails, method="lower"))


def _bit_states(sample: Sample) -> NDArray[np.uint8]:
    """[device, 2 * bit + state]: whether the bit has that state."""
    bits = np.unpackbits(sample.rows, axis=1, bitorder="little")
    return np.stack([1 - bits, bits], axis=2).reshape(len(bits), -1)


def _counts(sample: Sample, favours: int, thresholds: Floats) -> Integers:
    """[threshold, column]: the devices that reach it. All come first, then those of each state."""
    states = _bit_states(sample)
    reached = (_toward(favours, sample) >= threshold for threshold in thresholds)
    return np.array([[each.sum(), *states[each].sum(axis=0, dtype=np.int64)] for each in reached])


def _best_of_each_column(bounds: Floats, favours: int, thresholds: Floats) -> Iterator[Ranked]:
    for column, row in enumerate(bounds.argmax(axis=0)):
        condition = divmod(column - 1, 2) if column else ()
        yield Ranked(float(bounds[row, column]), Event(favours, float(thresholds[row]), *condition))
