"""What a query or a set of census tables gives back."""

from dataclasses import dataclass

import pyarrow as pa

from hushtally.aggregator.central.privacy import Privacy


@dataclass(frozen=True)
class Release:
    """A noisy `table` and its `cost`. All of it is safe to publish."""

    table: pa.Table
    cost: Privacy
    neighbours: str
    """How two tables differ that the release makes hard to tell apart."""
    notes: tuple[str, ...]
    """The noise, the rules for bad cells, and anything that is not protected."""
    caveats: tuple[str, ...] = ()
    """What the ledger's sum does not show, once this release is in it. The notes end with these."""
