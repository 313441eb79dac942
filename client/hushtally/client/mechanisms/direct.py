"""Direct randomized response on the device."""

from hushtally.client.mechanisms import Randomizer
from hushtally.client.randomness import Stream, happens, uniform_below
from hushtally.shared.domain import Value
from hushtally.shared.mechanisms.direct import Direct


class DirectRandomizer(Randomizer[Direct, int]):
    def permanent(self, point: Value, stream: Stream) -> int:
        index = self.mechanism.domain.index[point]
        return self._respond(index, self.mechanism.permanent_keep, stream)

    def fresh(self, response: int, stream: Stream) -> int:
        return self._respond(response, self.mechanism.fresh_keep, stream)

    def _respond(self, index: int, keep: int, stream: Stream) -> int:
        if happens(keep, stream):
            return index
        return uniform_below(self.mechanism.domain.size, stream)
