"""Each mechanism's randomizer: the code that adds noise on the device."""

from abc import ABC, abstractmethod
from functools import cache
from typing import Any, Generic, TypeVar

from hushtally.client.randomness import Stream, keyed_stream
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

    def memoized(self, point: Value, key: bytes) -> Response:
        """The permanent response that `key` fixes."""
        return self.permanent(point, keyed_stream(key))

    @abstractmethod
    def fresh(self, response: Response, stream: Stream) -> int:
        """One report's bits. It sees the permanent response only, never the value."""


def randomizer_for(mechanism: Mechanism, cohort: int, device: Stream) -> Randomizer[Any, Any]:
    return _randomizer_class(mechanism.name)(mechanism, cohort, device)


@cache
def _randomizer_class(name: str) -> type[Randomizer[Any, Any]]:
    # Imported on demand, and spelled out so that PyInstaller and its like find them.
    match name:
        case "rappor" | "unary" | "cms" | "prefixes" | "joint_hashed":
            from hushtally.client.mechanisms.common.bit_vector import BitVectorRandomizer

            return BitVectorRandomizer
        case "direct":
            from hushtally.client.mechanisms.direct import DirectRandomizer

            return DirectRandomizer
        case "dither":
            from hushtally.client.mechanisms.dither import DitherRandomizer

            return DitherRandomizer
        case "gaussian":
            from hushtally.client.mechanisms.gaussian import GaussianRandomizer

            return GaussianRandomizer
        case "hcms":
            from hushtally.client.mechanisms.hcms import HadamardRandomizer

            return HadamardRandomizer
        case "joint_listed":
            from hushtally.client.mechanisms.joint_listed import JointListedRandomizer

            return JointListedRandomizer
        case "laplace":
            from hushtally.client.mechanisms.laplace import LaplaceRandomizer

            return LaplaceRandomizer
        case "square_wave":
            from hushtally.client.mechanisms.square_wave import SquareWaveRandomizer

            return SquareWaveRandomizer
        case "subset":
            from hushtally.client.mechanisms.subset import SubsetRandomizer

            return SubsetRandomizer
    raise KeyError(name)
