"""On the device, a listed pair is one value of a category."""

from hushtally.client.mechanisms import Randomizer, randomizer_for
from hushtally.client.randomness import Stream
from hushtally.shared.domain import Value
from hushtally.shared.mechanisms.joint_listed import JointListed


class JointListedRandomizer(Randomizer[JointListed, object]):
    def __init__(self, mechanism: JointListed, cohort: int, device: Stream) -> None:
        super().__init__(mechanism, cohort, device)
        self._table = randomizer_for(mechanism.table, cohort, device)

    def permanent(self, point: Value, stream: Stream) -> object:
        return self._table.permanent(str(point), stream)

    def fresh(self, response: object, stream: Stream) -> int:
        return self._table.fresh(response, stream)
