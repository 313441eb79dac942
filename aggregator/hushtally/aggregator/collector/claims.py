"""Storing a sealed upload once, whichever collectors its retries reach.

No proxy can route a retry by its id, which is encrypted. So before it writes a file, a collector
lists the digests of the file's ids in the store, and leaves out those that another listed first.
A claim is never withdrawn, so a drain that is repeated after a crash writes the same rows.
"""

import hashlib
from contextlib import suppress
from datetime import date

import numpy as np
from numpy.typing import NDArray

from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.io.lock import exclusive
from hushtally.aggregator.reports.writing import FileKey

CLAIMS_FOLDER = "_sealed"
DIGEST = np.dtype("<u8")
UNCLAIMED = 0
"""In place of a digest, for a report that was not sealed."""
_SUFFIX = ".ids"
_WAIT_SECONDS = 120

Digests = NDArray[np.uint64]


def digest_of(upload_id: bytes) -> bytes:
    return hashlib.sha256(b"hushtally claim" + upload_id).digest()[: DIGEST.itemsize]


def claim(store: Location, key: FileKey, collector: str, digests: Digests) -> NDArray[np.bool_]:
    """Which of a file's reports this collector is to store."""
    is_ours = np.ones(len(digests), bool)
    if not digests.any():
        return is_ours
    folder = store / CLAIMS_FOLDER / f"{key.period}_{key.fingerprint}"
    own, earlier = folder / f"{collector}{_SUFFIX}", np.empty(0, DIGEST)
    with exclusive(store / CLAIMS_FOLDER, _WAIT_SECONDS, "Another collector is still draining."):
        for info in folder.children():
            if info.base_name == own.name:
                earlier = _read(own)
            elif info.base_name.endswith(_SUFFIX):
                is_ours &= ~np.isin(digests, _read(folder / info.base_name))
        # Sorted, so that the list says nothing of when each came.
        claimed = np.union1d(earlier, digests[is_ours & (digests != UNCLAIMED)])
        own.write(claimed.astype(DIGEST).tobytes(), draft_name=collector)
    return is_ours


def forget_claims(store: Location, before: date) -> None:
    for info in (store / CLAIMS_FOLDER).children():
        if info.base_name[:1].isdigit() and info.base_name < str(before):
            with suppress(FileNotFoundError):  # Another collector was first.
                store.filesystem.delete_dir(info.path)


def _read(file: Location) -> Digests:
    data = file.read()
    return np.frombuffer(data, DIGEST, len(data) // DIGEST.itemsize)
