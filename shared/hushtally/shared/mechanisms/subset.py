"""A set, as a random subset of bits that is likelier if it intersects the set's own bits.

A set is cut or padded to exactly `max_items` held bits. One report in 32 gives the set's size
class instead, which shows whether sets are being cut. Derived in docs/explanation/proofs.md.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable
from fractions import Fraction

from hushtally.shared.arithmetic import CERTAIN, exact, exp_below, probability_of, threshold_below
from hushtally.shared.domain import Listed, Value
from hushtally.shared.guarantee import Guarantee
from hushtally.shared.item_sets import ItemCodes, ItemSets, items_of
from hushtally.shared.mechanisms import Mechanism
from hushtally.shared.mechanisms.common.partitioned import direct_response
from hushtally.shared.mechanisms.direct import Direct

# Frozen with the report format.
SIZE_CLASSES = 3
"""Up to `max_items`, up to twice that, and more."""
SIZE_THRESHOLD = CERTAIN // 32
"""Below it, a report gives the size class."""
CODE_BYTES = 16

_WORD = (1 << 64) - 1


class Subset(Mechanism):
    """A report has `item_bits`, then `max_items` padding bits, then one for each size class."""

    name = "subset"

    domain: ItemSets
    max_items: int
    item_bits: int
    subset_size: int
    permanent_keep: int
    """The threshold at which the subset is drawn among those that contain a held bit."""
    fresh_keep: int
    """The threshold at which it is sent, and not one drawn among all."""

    @property
    def universe(self) -> int:
        """The bits that a subset is drawn from."""
        return self.item_bits + self.max_items

    @property
    def is_hashed(self) -> bool:
        return not isinstance(self.domain.item, Listed)

    @property
    def size_response(self) -> Direct:
        return direct_response(self.guarantee, SIZE_CLASSES)

    def size_class(self, items: int) -> int:
        return (items > self.max_items) + (items > 2 * self.max_items)

    def codes(self, value: Value) -> frozenset[int]:
        """Each item's index in the list, or else its two hash words as one number."""
        if isinstance(value, ItemCodes):
            return value
        if isinstance(listed := self.domain.item, Listed):
            return frozenset(listed.index[item] for item in items_of(value))
        from hushtally.shared.hashing import digest  # A listed set needs no mmh3.

        words = (digest(item.encode()) for item in items_of(value))
        return frozenset(start << 64 | stride for start, stride in words)

    def held_bits(self, codes: Iterable[int], cohort: int) -> list[int]:
        """In rising order, with the first padding bits for any that `max_items` leaves."""
        if self.is_hashed:
            from hushtally.shared.hashing import position

            codes = {position(code >> 64, code & _WORD, cohort, self.item_bits) for code in codes}
        held = sorted(codes)
        return [*held, *range(self.item_bits, self.universe - len(held))]

    def permanent_rates(self) -> tuple[Fraction, Fraction]:
        """The probability that the permanent subset has a bit that is not held, and one that is."""
        keep = probability_of(self.permanent_keep)
        return _rates(self.universe, self.max_items, self.subset_size, keep)

    def parameters(self) -> dict[str, object]:
        parameters: dict[str, object] = {
            "bits": self.bits,
            "cohorts": self.cohorts,
            "max_items": self.max_items,
            "subset_size": self.subset_size,
            "permanent_keep": self.permanent_keep,
            "fresh_keep": self.fresh_keep,
            "size_threshold": SIZE_THRESHOLD,
            "size_permanent_keep": self.size_response.permanent_keep,
            "size_fresh_keep": self.size_response.fresh_keep,
        }
        if self.is_hashed:
            from hushtally.shared.hashing import HASH_VERSION

            parameters["hash_version"] = HASH_VERSION
        return parameters

    def is_plausible(self, bits: int) -> bool:
        gives_size = bits >> self.universe
        return bits < 1 << self.bits and bits.bit_count() == (1 if gives_size else self.subset_size)


def build(
    guarantee: Guarantee, domain: ItemSets, max_items: int, item_bits: int, cohorts: int
) -> Subset:
    universe = item_bits + max_items
    gain = exp_below(exact(guarantee.epsilon)) - 1

    def most_kept(gain: Fraction, size: int) -> Fraction:
        weight = gain * _overlap_probability(universe, max_items, size)
        return weight / (1 + weight)

    def total_variance(size: int) -> Fraction:
        unheld, held = _rates(universe, max_items, size, most_kept(gain, size))
        variances = item_bits * unheld * (1 - unheld) + max_items * held * (1 - held)
        return variances / (held - unheld) ** 2

    # The variance falls and then rises with the size. Half of the item bits is never too few.
    sizes = range(1, max(1, item_bits // 2))
    size = 1 + bisect_left(sizes, True, key=lambda k: total_variance(k + 1) >= total_variance(k))
    permanent, fresh = threshold_below(most_kept(gain, size)), CERTAIN
    if guarantee.memoize:
        lifetime_gain = exp_below(exact(guarantee.lifetime_epsilon)) - 1
        permanent = threshold_below(most_kept(lifetime_gain, size))
        fresh = min(CERTAIN, threshold_below(most_kept(gain, size) / probability_of(permanent)))
    return Subset(
        domain=domain,
        guarantee=guarantee,
        bits=universe + SIZE_CLASSES,
        cohorts=cohorts,
        max_items=max_items,
        item_bits=item_bits,
        subset_size=size,
        permanent_keep=permanent,
        fresh_keep=fresh,
    )


def _overlap_probability(universe: int, held: int, size: int) -> Fraction:
    """That a uniform subset of this size has at least one of the held bits."""
    return 1 - Fraction(math.perm(universe - size, held), math.perm(universe, held))


def _rates(universe: int, held: int, size: int, keep: Fraction) -> tuple[Fraction, Fraction]:
    uniform = Fraction(size, universe)
    if_held = uniform * (1 - keep + keep / _overlap_probability(universe, held, size))
    return (size - held * if_held) / (universe - held), if_held
