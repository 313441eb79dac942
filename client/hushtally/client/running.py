"""Combining an open period's records across runs: a running number, or a set's keyed hashes."""

import struct
from datetime import date
from typing import TYPE_CHECKING, cast

from hushtally.client.randomness import keyed_stream, length_prefixed
from hushtally.client.record_buffer import UNION, PendingValue, combined
from hushtally.client.schema import Database
from hushtally.shared.metric import Metric

if TYPE_CHECKING:
    from hushtally.shared.mechanisms.subset import Subset

_NUMBER = struct.Struct(">d")
_HASH_BYTES = 16


def add(database: Database, pending: PendingValue, ends: date, secret: bytes) -> object:
    """Store these records with those of earlier runs, and give the value of them all."""
    metric = pending.metric
    key = (metric.fingerprint, pending.period, metric.keep)
    query = "SELECT total FROM running WHERE fingerprint = ? AND period = ? AND keep = ?"
    (saved,) = database.execute(query, key).fetchone() or (None,)
    if saved is None and pending.value is None:
        return None
    if metric.keep == UNION:
        value, total = _union(metric, saved or b"", pending.value or (), secret)
    else:
        value = combined(metric.keep, saved and _NUMBER.unpack(saved)[0], pending.value)
        total = _NUMBER.pack(value)
    database.execute(
        "REPLACE INTO running (fingerprint, period, keep, ends, total) VALUES (?, ?, ?, ?, ?)",
        (*key, str(ends), total),
    )
    return value


def _union(metric: Metric, saved: bytes, items: object, secret: bytes) -> tuple[object, bytes]:
    """A bottom-k sketch: the entries with the smallest keyed hashes are a uniform sample.

    An entry is an item's keyed hash, and then its code under a mask that the hash keys.
    """
    from hushtally.shared.item_sets import ItemCodes  # Only sets need it.

    mechanism = cast("Subset", metric.mechanism)

    def keyed(purpose: bytes, data: bytes) -> bytes:
        key = length_prefixed(b"hushtally " + purpose, secret, metric.fingerprint.encode(), data)
        return keyed_stream(key)(_HASH_BYTES)

    def masked(code: bytes, rank: bytes) -> int:
        return int.from_bytes(code, "big") ^ int.from_bytes(keyed(b"mask", rank), "big")

    parts = [saved[start : start + _HASH_BYTES] for start in range(0, len(saved), _HASH_BYTES)]
    entries = dict(zip(parts[::2], parts[1::2], strict=True))
    for number in mechanism.codes(tuple(cast(set[str], items))):
        code = number.to_bytes(_HASH_BYTES, "big")
        rank = keyed(b"item", code)
        entries[rank] = masked(code, rank).to_bytes(_HASH_BYTES, "big")
    # This many entries are enough to tell the three size classes apart.
    sketch = sorted(entries.items())[: 2 * mechanism.max_items + 1]
    codes = ItemCodes(masked(code, rank) for rank, code in sketch)
    return codes, b"".join(rank + code for rank, code in sketch)
