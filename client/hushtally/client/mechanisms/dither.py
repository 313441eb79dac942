"""A number's cell, on the device."""

from hushtally.client.mechanisms.common.partitioned import PartitionedRandomizer
from hushtally.client.mechanisms.common.rounding import rounding_offset
from hushtally.client.randomness import Stream
from hushtally.shared.domain import Value
from hushtally.shared.mechanisms.dither import Dither


class DitherRandomizer(PartitionedRandomizer[Dither]):
    def __init__(self, mechanism: Dither, cohort: int, device: Stream) -> None:
        super().__init__(mechanism, cohort, device)
        self._offset = rounding_offset(device)

    def level(self, value: Value) -> int:
        assert isinstance(value, float)
        return self.mechanism.domain.level(value, self.mechanism.levels - 1, self._offset)
