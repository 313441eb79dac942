"""A bucket's cell, on the device."""

from hushtally.client.mechanisms.common.partitioned import PartitionedRandomizer
from hushtally.shared.domain import Value
from hushtally.shared.mechanisms.square_wave import SquareWave


class SquareWaveRandomizer(PartitionedRandomizer[SquareWave]):
    def level(self, value: Value) -> int:
        return self.mechanism.domain.index[value]
