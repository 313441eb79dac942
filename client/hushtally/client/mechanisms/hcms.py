"""The Hadamard sketch on the device."""

from hushtally.client.mechanisms import Randomizer
from hushtally.client.randomness import Stream, happens, uniform_below
from hushtally.shared.domain import Value
from hushtally.shared.mechanisms.hcms import HadamardSketch


class HadamardRandomizer(Randomizer[HadamardSketch, int]):
    def __init__(self, mechanism: HadamardSketch, cohort: int, device: Stream) -> None:
        super().__init__(mechanism, cohort, device)
        # Drawn with the permanent noise, it would show in the clear when the value changes.
        self._kept_coefficient = uniform_below(mechanism.row_bits, device)

    def permanent(self, point: Value, stream: Stream) -> int:
        mechanism = self.mechanism
        coefficient = self._kept_coefficient
        if not mechanism.guarantee.memoize:
            coefficient = uniform_below(mechanism.row_bits, stream)
        sign = mechanism.true_sign(point, self.cohort, coefficient)
        return (coefficient << 1 | sign) ^ happens(mechanism.noise.permanent.rise, stream)

    def fresh(self, response: int, stream: Stream) -> int:
        return response ^ happens(self.mechanism.noise.fresh.rise, stream)
