"""Which rows count, in which group, and how many of them one person may have."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from hushtally.aggregator.arrays import Flags, Integers
from hushtally.aggregator.central.parameters import whole
from hushtally.aggregator.central.randomness import random_words
from hushtally.aggregator.central.tables.cells import NO_KEY, Columns, public_keys
from hushtally.shared.errors import InputError

MAX_ANSWERS = 10**6
MAX_ROWS_PER_PERSON = 10**6

Keys = Mapping[str, Iterable[object]]


class Groups:
    """Every combination of the declared keys, whether or not anyone has it."""

    def __init__(self, keys: Keys | None) -> None:
        self.keys = {
            column: public_keys(f"the keys of {column}", values)
            for column, values in (keys or {}).items()
        }
        self.count = math.prod(map(len, self.keys.values()))

    def of_rows(self, cells: Columns) -> Integers:
        """Each row's group, or NO_KEY."""
        groups = np.zeros(cells.rows, np.int64)
        for column, keys in self.keys.items():
            positions = cells.positions(column, keys)
            known = (groups != NO_KEY) & (positions != NO_KEY)
            groups = np.where(known, groups * len(keys) + positions, NO_KEY)
        return groups

    def labels(self) -> Iterable[tuple[str, ...]]:
        return itertools.product(*self.keys.values())


class Limits(NamedTuple):
    """One person has at most `rows` rows in each of at most `groups` groups."""

    groups: int
    rows: int


def limits_for(person: str | None, max_groups: int, max_rows: int, groups: Groups) -> Limits:
    whole("the most groups for one person", max_groups, 1, MAX_ROWS_PER_PERSON)
    whole("the most rows for one person", max_rows, 1, MAX_ROWS_PER_PERSON // max_groups)
    if person is None and (max_groups, max_rows) != (1, 1):
        raise InputError("limits on a person's rows and groups need the column that names people")
    return Limits(min(int(max_groups), groups.count), int(max_rows))


def within_limits(people: Integers, groups: Integers, limits: Limits) -> Integers:
    """The rows to keep. Each person's are drawn at random, with no regard to anyone else's."""
    order = np.lexsort((random_words(len(people)), groups, people))
    people, groups = people[order], groups[order]
    starts_pair = _changes(people) | _changes(groups)
    pair_people = people[starts_pair]
    shuffled = np.lexsort((random_words(len(pair_people)), pair_people))
    pair_ranks = np.empty(len(pair_people), np.int64)
    pair_ranks[shuffled] = _ranks(_changes(pair_people))
    in_kept_group = pair_ranks[starts_pair.cumsum() - 1] < limits.groups
    return np.asarray(order[in_kept_group & (_ranks(starts_pair) < limits.rows)])


def _changes(values: Integers) -> Flags:
    return np.asarray(np.diff(values, prepend=values[:1] - 1) != 0)


def _ranks(starts_run: Flags) -> Integers:
    """Each item's position within its run."""
    positions = np.arange(len(starts_run))
    return positions - np.maximum.accumulate(positions * starts_run)
