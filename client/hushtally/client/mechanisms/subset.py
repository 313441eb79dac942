"""A set's random subset of bits, on the device. docs/specification.md specifies the draws."""

from typing import cast

from hushtally.client.mechanisms import Randomizer
from hushtally.client.mechanisms.direct import DirectRandomizer
from hushtally.client.randomness import Stream, happens, keyed_stream, uniform_below
from hushtally.shared.domain import Value
from hushtally.shared.mechanisms.subset import CODE_BYTES, SIZE_THRESHOLD, Subset

_KEY_BYTES = 16


class SubsetRandomizer(Randomizer[Subset, int]):
    def __init__(self, mechanism: Subset, cohort: int, device: Stream) -> None:
        super().__init__(mechanism, cohort, device)
        self._cut_key = device(_KEY_BYTES)
        # Drawn with the permanent noise, it would show in the clear when the value changes.
        self._gives_size = happens(SIZE_THRESHOLD, device)
        self._size = DirectRandomizer(mechanism.size_response, cohort, device)

    def snap(self, value: Value) -> Value:
        """The size class, and then the codes of the items that are left after the cut."""
        mechanism = self.mechanism
        codes = [code.to_bytes(CODE_BYTES, "big") for code in mechanism.codes(value)]
        size_class = mechanism.size_class(len(codes))
        if size_class:
            codes.sort(key=lambda code: keyed_stream(self._cut_key + code)(_KEY_BYTES))
        return str(size_class), *sorted(code.hex() for code in codes[: mechanism.max_items])

    def permanent(self, point: Value, stream: Stream) -> int:
        mechanism = self.mechanism
        size_class, *codes = cast(tuple[str, ...], point)
        memoize = mechanism.guarantee.memoize
        if self._gives_size if memoize else happens(SIZE_THRESHOLD, stream):
            return 1 << mechanism.universe + self._size.permanent(size_class, stream)
        if not happens(mechanism.permanent_keep, stream):
            return self._filled(0, stream)
        held = mechanism.held_bits((int(code, 16) for code in codes), self.cohort)
        while True:
            subset = self._filled(1 << held[uniform_below(len(held), stream)], stream)
            # A subset with n held bits can arise in n ways, so it is accepted once in n.
            if uniform_below(sum(subset >> bit & 1 for bit in held), stream) == 0:
                return subset

    def fresh(self, response: int, stream: Stream) -> int:
        universe = self.mechanism.universe
        if size_bit := response >> universe:
            return 1 << universe + self._size.fresh(size_bit.bit_length() - 1, stream)
        return response if happens(self.mechanism.fresh_keep, stream) else self._filled(0, stream)

    def _filled(self, subset: int, stream: Stream) -> int:
        universe, size = self.mechanism.universe, self.mechanism.subset_size
        while subset.bit_count() < size:
            subset |= 1 << uniform_below(universe, stream)
        return subset
