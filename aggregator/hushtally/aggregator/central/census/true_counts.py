"""The true counts, from a table with a row for each place or a row for each person.

No row is left out. The grand total is exact, and would otherwise count the people who match a list.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hushtally.aggregator.arrays import Integers
from hushtally.aggregator.central.census.hierarchy import Level, Place, build_levels
from hushtally.aggregator.central.queries.groups import Groups
from hushtally.aggregator.central.tables.cells import NO_KEY, Columns
from hushtally.aggregator.central.tables.reading import Source, read_cells
from hushtally.shared.domain import OTHER
from hushtally.shared.errors import InputError

MAX_CELL = 10**9
MAX_COUNTS = 10**7


class CensusTable(NamedTuple):
    levels: list[Level]
    counts: Integers
    """A row for each place of the last level, and a column for each group."""


def from_counts(
    table: Source, levels: Sequence[str], columns: Sequence[str], places: Source, progress: bool
) -> CensusTable:
    cells = read_cells(table, [*levels, *columns], progress=progress)
    leaves = _leaves(cells, levels) if places is None else _listed(places, levels)
    population = _empty(leaves, len(columns))
    rows = _leaf_of_rows(cells, levels, population)
    numbers = np.column_stack([cells.numbers(column) for column in columns])
    counts = np.clip(np.nan_to_num(numbers), 0, MAX_CELL).astype(np.int64)
    np.add.at(population.counts, rows, counts)
    return population


def from_people(
    table: Source, levels: Sequence[str], groups: Groups, places: Source, progress: bool
) -> CensusTable:
    """With keys, there is a last group for the people who have none of them."""
    population = _empty(_listed(places, levels), groups.count + bool(groups.keys))
    cells = read_cells(table, [*levels, *groups.keys], progress=progress)
    rows, members = _leaf_of_rows(cells, levels, population), groups.of_rows(cells)
    np.add.at(population.counts, (rows, np.where(members == NO_KEY, groups.count, members)), 1)
    return population


def _listed(places: Source, levels: Sequence[str]) -> list[Place]:
    """The public places, and one for the rows that are in none of them."""
    elsewhere = (OTHER,) * len(levels)
    return list(dict.fromkeys([*_leaves(read_cells(places, levels), levels), elsewhere]))


def _leaves(listed: Columns, levels: Sequence[str]) -> list[Place]:
    leaves = list(dict.fromkeys(_places(listed, levels)))
    if not leaves:
        raise InputError("the list of places is empty")
    if not all(map(all, leaves)):
        raise InputError(f"each place in the list needs a label for each of {', '.join(levels)}")
    return leaves


def _empty(leaves: Sequence[Place], groups: int) -> CensusTable:
    if len(leaves) * groups > MAX_COUNTS:
        raise InputError(f"places times groups must be at most {MAX_COUNTS:,}")
    return CensusTable(build_levels(leaves), np.zeros((len(leaves), groups), np.int64))


def _leaf_of_rows(cells: Columns, levels: Sequence[str], population: CensusTable) -> Integers:
    leaves = {place: index for index, place in enumerate(population.levels[-1].places)}
    elsewhere = leaves.get((OTHER,) * len(levels))
    return np.array([leaves.get(place, elsewhere) for place in _places(cells, levels)], np.int64)


def _places(cells: Columns, levels: Sequence[str]) -> list[Place]:
    return list(zip(*map(cells.labels, levels), strict=True))
