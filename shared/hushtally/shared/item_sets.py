"""The values of a set metric: any number of items, from a list or of any text."""

from collections.abc import Iterable
from itertools import islice
from numbers import Number

from hushtally.shared.domain import NONE, Domain, Listed, Value

MOST_ITEMS_READ = 100_000
"""Of one record. An endless iterator must not hang the app."""


class ItemCodes(frozenset[int]):
    """A set whose items are known only by their codes, as they come from the device's state."""


class ItemSets(Domain):
    """A value is a sorted tuple of distinct items. A lone item is a set of one."""

    item: Domain

    def _normalize(self, recorded: object) -> Value:
        if isinstance(recorded, ItemCodes):
            return recorded
        if not _is_collection(recorded):
            item = self.item.normalize(recorded)
            return NONE if item == NONE else (item,)
        return tuple(sorted({str(self.item.normalize(each)) for each in _items(recorded)} - {NONE}))

    def holds(self, recorded: object) -> bool:
        return all(map(self.item.holds, _items(recorded)))

    def has_right_type(self, recorded: object) -> bool:
        return all(map(self.item.has_right_type, _items(recorded)))

    def parameters(self) -> dict[str, object]:
        return {"values": self.item.labels if isinstance(self.item, Listed) else "string"}


def items_of(value: Value) -> tuple[str, ...]:
    """Of a normalised value, or of a lone item. NONE is reported as an item of its own."""
    return value if isinstance(value, tuple) else (str(value),)


def _is_collection(recorded: object) -> bool:
    return not isinstance(recorded, str | bytes | Number) and isinstance(recorded, Iterable)


def _items(recorded: object) -> Iterable[object]:
    if isinstance(recorded, Iterable) and _is_collection(recorded):
        return islice(recorded, MOST_ITEMS_READ)
    return (recorded,)
