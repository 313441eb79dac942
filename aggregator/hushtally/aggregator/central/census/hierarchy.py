"""Places within places. The list of them is public."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushtally.aggregator.arrays import Integers
from hushtally.shared.domain import OTHER

Place = tuple[str, ...]
"""A place's label at each level down to its own."""


@dataclass(frozen=True)
class Level:
    """The places of one level, with those that share a parent side by side."""

    places: list[Place]
    parents: Integers
    first_children: Integers
    """For each parent, where its children start."""

    def add_up(self, values: NDArray[Any]) -> NDArray[Any]:
        """From a row for each place to a row for each parent."""
        return np.add.reduceat(values, self.first_children)


def build_levels(leaves: Sequence[Place]) -> list[Level]:
    """From the top down, without the root. Siblings are sorted by label.

    The order in which places come is private: a table may be sorted by its counts.
    """
    levels = []
    above: list[Place] = [()]
    for depth in range(1, len(leaves[0]) + 1):
        children: dict[Place, list[Place]] = {parent: [] for parent in above}
        for place in dict.fromkeys(leaf[:depth] for leaf in leaves):
            children[place[:-1]].append(place)
        for siblings in children.values():
            siblings.sort(key=lambda place: _label_order(place[-1]))
        sizes = np.array([len(siblings) for siblings in children.values()])
        above = [place for siblings in children.values() for place in siblings]
        levels.append(Level(above, np.arange(len(sizes)).repeat(sizes), sizes.cumsum() - sizes))
    return levels


def _label_order(label: str) -> tuple[object, ...]:
    """Puts 2 before 10, and OTHER last. No two labels tie."""
    padded = re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), label)
    return label == OTHER, padded, label


def roll_up(levels: Sequence[Level], counts: Integers) -> list[Integers]:
    """From the last level's counts to those of the root and of every level."""
    tables = [counts]
    for level in reversed(levels):
        tables.insert(0, level.add_up(tables[0]))
    return tables
