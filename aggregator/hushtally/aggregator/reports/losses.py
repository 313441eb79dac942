"""Shuffled reports that never reached the store, as the collector notes them there.

Each note is an empty file whose name holds its counts, so that one listing reads them all.
"""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from hushtally.aggregator.io.locations import Location

LOSSES_FOLDER = "_shuffled"
_NOTE = re.compile(
    r"(\d{4}-\d\d-\d\d)_([0-9a-f]+)_[0-9a-f]+_dropped(\d+)_invalid(\d+)_valid(\d+)", re.ASCII
)


class Losses(NamedTuple):
    dropped: int = 0
    """By the shuffler: they found no crowd, or the collector did not take them in time."""
    invalid: int = 0
    """Left out of their batches by the collector."""
    smallest_batch: int = 0
    """The fewest valid reports in a batch that had both kinds, or 0."""

    @classmethod
    def total(cls, parts: Iterable["Losses"]) -> "Losses":
        listed = list(parts)
        return cls(
            sum(part.dropped for part in listed),
            sum(part.invalid for part in listed),
            min((part.smallest_batch for part in listed if part.smallest_batch), default=0),
        )


def note_losses(store: Location, fingerprint: str, period: str, name: str, losses: Losses) -> None:
    """`name` is the id of the shuffler's request, so a retry writes the same file."""
    counts = f"dropped{losses.dropped}_invalid{losses.invalid}_valid{losses.smallest_batch}"
    (store / LOSSES_FOLDER / f"{period}_{fingerprint}_{name}_{counts}").write(b"")


def read_losses(stores: Iterable[Location]) -> dict[tuple[str, str], Losses]:
    """By fingerprint and period."""
    notes: dict[tuple[str, str], list[Losses]] = {}
    for match in _notes_in(*stores).values():
        period, fingerprint, *counts = match.groups()
        notes.setdefault((fingerprint, period), []).append(Losses(*map(int, counts)))
    return {key: Losses.total(parts) for key, parts in notes.items()}


def copy_notes(store: Location, copies: Location) -> None:
    """So that they outlast the store's retention, as tallies do."""
    if names := _notes_in(store).keys():
        for name in names - _notes_in(copies).keys():
            (copies / LOSSES_FOLDER / name).write(b"")


def remove_copied_notes(
    store: Location, copies: Location, is_due: Callable[[str, str], bool]
) -> None:
    """`is_due` takes a fingerprint and a period."""
    copied = _notes_in(copies)
    for name, note in _notes_in(store).items():
        period, fingerprint, *_ = note.groups()
        if name in copied and is_due(fingerprint, period):
            (store / LOSSES_FOLDER / name).remove()


def _notes_in(*stores: Location) -> dict[str, re.Match[str]]:
    names = {info.base_name for store in stores for info in (store / LOSSES_FOLDER).children()}
    return {name: note for name in sorted(names) if (note := _NOTE.fullmatch(name))}
