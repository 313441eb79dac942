"""Files that only save a run some work: MessagePack after a checksum. A damaged one is absent."""

import zlib
from typing import TypeVar

import msgspec
import numpy as np

from hushtally.aggregator.io.locations import Location

Record = TypeVar("Record")

_CHECKSUM_BYTES = 4
_encode = msgspec.msgpack.Encoder(enc_hook=np.generic.item).encode


def write_record(location: Location, record: object) -> None:
    data = _encode(record)
    location.write(_checksum(data) + data)


def read_record(location: Location, kind: type[Record]) -> Record | None:
    try:
        stored = memoryview(location.read())
        data = stored[_CHECKSUM_BYTES:]
        if stored[:_CHECKSUM_BYTES] != _checksum(data):
            return None
        return msgspec.msgpack.decode(data, type=kind)
    except (OSError, msgspec.DecodeError):
        return None


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(_CHECKSUM_BYTES)
