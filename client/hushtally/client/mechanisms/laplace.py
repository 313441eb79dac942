"""Discrete Laplace noise on the device."""

from functools import partial

from hushtally.client.mechanisms import Randomizer
from hushtally.client.mechanisms.common.rounding import rounding_offset
from hushtally.client.randomness import Stream, happens, uniform_below
from hushtally.shared.discrete_noise import discrete_laplace
from hushtally.shared.domain import NONE, Value
from hushtally.shared.mechanisms.laplace import Laplace


class LaplaceRandomizer(Randomizer[Laplace, int]):
    def __init__(self, mechanism: Laplace, cohort: int, device: Stream) -> None:
        super().__init__(mechanism, cohort, device)
        self._offset = rounding_offset(device)

    def snap(self, value: Value) -> Value:
        if not isinstance(value, float):
            return NONE
        return self.mechanism.domain.level(value, self.mechanism.steps, self._offset)

    def permanent(self, point: Value, stream: Stream) -> int:
        level = point if isinstance(point, int) else self.cohort * self.mechanism.steps
        if scale := self.mechanism.permanent_scale:
            return level + discrete_laplace(scale, partial(uniform_below, stream=stream))
        return level

    def fresh(self, response: int, stream: Stream) -> int:
        mechanism = self.mechanism
        if not happens(mechanism.fresh_keep, stream):
            response += discrete_laplace(mechanism.scale, partial(uniform_below, stream=stream))
        return min(max(response + mechanism.reach, 0), mechanism.last)
