"""Sources of random bytes, and exact draws from them. Specified in docs/specification.md."""

import hashlib
from collections.abc import Callable

Stream = Callable[[int], bytes]
"""Gives the next so many bytes. `os.urandom` is one."""

_SHAKE_BLOCK = 136


def length_prefixed(*parts: bytes) -> bytes:
    return b"".join([len(part).to_bytes(4, "big") + part for part in parts])


def keyed_stream(key: bytes) -> Stream:
    """The output of SHAKE-256, which is the same each time for the same key."""
    shake = hashlib.shake_256(key)
    squeezed = shake.digest(_SHAKE_BLOCK)
    used = 0

    def take(count: int) -> bytes:
        nonlocal squeezed, used
        start = used
        used += count
        if used > len(squeezed):
            # hashlib squeezes from the start each time, so the buffer doubles.
            squeezed = shake.digest(max(used, 2 * len(squeezed)))
        return squeezed[start:used]

    return take


def happens(threshold: int, stream: Stream) -> bool:
    return int.from_bytes(stream(4), "big") < threshold


def uniform_below(bound: int, stream: Stream) -> int:
    """Exactly uniform: draws that would favour some results are thrown away."""
    bits = (bound - 1).bit_length()
    while True:
        draw = int.from_bytes(stream((bits + 7) // 8), "big") & ((1 << bits) - 1)
        if draw < bound:
            return draw
