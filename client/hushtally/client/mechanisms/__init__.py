"""Each mechanism's randomizer: the code that adds noise on the device."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

from hushtally.client.randomness import Stream
from hushtally.shared.domain import Value
from hushtally.shared.mechanisms import Mechanism

M = TypeVar("M", bound=Mechanism)
Response = TypeVar("Response")


class Randomizer(ABC, Generic[M, Response]):
    """One mechanism on one device."""

    def __init__(self, mechanism: M, cohort: int, device: Stream) -> None:
        """`device` gives the same bytes each time on this device, whatever its values."""
        self.mechanism = mechanism
        self.cohort = cohort

    def snap(self, value: Value) -> Value:
        """The point that stands for a normalised value. Each point has its own permanent noise."""
        return value

    @abstractmethod
    def permanent(self, point: Value, stream: Stream) -> Response:
        """The response that all reports of this point are made from."""

    @abstractmethod
    def fresh(self, response: Response, stream: Stream) -> int:
        """One report's bits. It sees the permanent response only, never the value."""


def randomizer_for(mechanism: Mechanism, cohort: int, device: Stream) -> Randomizer[Any, Any]:
    randomizer: Randomizer[Any, Any] = mechanism.implementation(__name__)(mechanism, cohort, device)
    return randomizer
