"""Discrete Gaussian noise on the device. All of it is fresh."""

from fractions import Fraction
from functools import partial

from hushtally.client.mechanisms import Randomizer
from hushtally.client.randomness import Stream, uniform_below
from hushtally.shared.discrete_noise import discrete_gaussian
from hushtally.shared.domain import Value
from hushtally.shared.mechanisms.gaussian import SIGMA, Gaussian

_VARIANCE = Fraction(SIGMA**2)


class GaussianRandomizer(Randomizer[Gaussian, list[int]]):
    def permanent(self, point: Value, stream: Stream) -> list[int]:
        return self.mechanism.point(point)

    def fresh(self, response: list[int], stream: Stream) -> int:
        below = partial(uniform_below, stream=stream)
        return self.mechanism.pack(
            [coordinate + discrete_gaussian(_VARIANCE, below) for coordinate in response]
        )
