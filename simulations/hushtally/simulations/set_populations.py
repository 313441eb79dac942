"""Populations whose devices each hold a set: from `device,value` rows, or made up."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.io.delimited import at_line, find_header, peek, read_lines
from hushtally.aggregator.io.locations import Path
from hushtally.shared.domain import Domain, Value, normalize_text
from hushtally.shared.errors import InputError
from hushtally.shared.item_sets import ItemSets, items_of
from hushtally.simulations.population import Population
from hushtally.simulations.population_file import read_columns, read_population

MAX_ROWS = 20_000_000
MEAN_MADE_UP_SIZE = 3

_COLUMNS = ("device", "value")
_MADE_UP_DEVICES = 2000


def population_for(domain: Domain, path: Path, columns: Sequence[str] = ()) -> Population:
    if not isinstance(domain, ItemSets):
        return read_population(path, columns, domain.cells)
    if len(columns) > len(_COLUMNS):
        raise InputError("A set takes two --columns at the most: the device's, and the item's.")
    names = (*_COLUMNS[: len(_COLUMNS) - len(columns)], *columns)
    if not columns and not find_header(peek(read_lines(path))[0], names):
        try:
            return read_population(path)  # With `value,count`, each device holds one item.
        except InputError:
            raise InputError(
                f"{os.fspath(path)}: a set's population needs the columns device and value, with "
                "one row for each item. For other names, add --column DEVICE --column ITEM."
            ) from None
    return _read_sets(path, names)


def holders(sets: Iterable[Value], weights: Floats, most: float = np.inf) -> dict[str, float]:
    """The weight of the sets that have each item, after a cut to `most` items. Largest first."""
    totals: dict[str, float] = defaultdict(float)
    for items, weight in zip(map(items_of, sets), weights.tolist(), strict=True):
        for item in items:
            totals[item] += weight * min(1, most / len(items))
    return dict(sorted(totals.items(), key=lambda total: -total[1]))


def made_up_sets(items: Sequence[str], popularity: Floats) -> tuple[list[Value], Floats]:
    """Distinct sets of a geometric number of draws, and their shares. They are always the same."""
    rng = np.random.default_rng(0)
    sizes = rng.geometric(1 / MEAN_MADE_UP_SIZE, _MADE_UP_DEVICES)
    draws = rng.choice(len(items), sizes.sum(), p=popularity / popularity.sum())
    counts = Counter(
        tuple(sorted({items[index] for index in drawn}))
        for drawn in np.split(draws, np.cumsum(sizes)[:-1])
    )
    return list(counts), np.array(list(counts.values())) / _MADE_UP_DEVICES


def _read_sets(path: Path, names: Sequence[str]) -> Population:
    """A device's rows may lie anywhere. One whose only value is empty has None."""
    sets: dict[str, set[str]] = defaultdict(set)
    known: dict[str, str] = {}
    for count, (line, (device, value)) in enumerate(read_columns(path, names)):
        if count == MAX_ROWS:
            raise at_line(path, line, f"is past the limit of {MAX_ROWS:,} rows.")
        if not device.strip():
            raise at_line(path, line, f"has no {names[0]}.")
        items = sets[device.strip()]
        if item := normalize_text(value):
            items.add(known.setdefault(item, item))
    if not sets:
        raise InputError(f"{os.fspath(path)}: holds no devices.")
    counts = Counter(tuple(sorted(items)) for items in sets.values())
    return Population(("value",), list(counts), np.array(list(counts.values()), float), True)
