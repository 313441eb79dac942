"""The optional [sealing] table and the `crowd` key. docs/how-to/seal.md describes both."""

import binascii
import struct
from typing import NamedTuple

from hushtally.shared.settings import Settings

X25519 = 0x0020
HKDF_SHA256 = 0x0001
AES_128_GCM = 0x0001
PUBLIC_KEY_BYTES = 32

DEFAULT_CENTRAL_DELTA = 1e-6
MIN_CENTRAL_DELTA = 1e-12
MAX_CENTRAL_DELTA = 0.01
MIN_CROWD = 2
MAX_CROWD = 10_000_000

_KEY_CONFIG = struct.Struct(f">BH{PUBLIC_KEY_BYTES}sH")
_SUITE = struct.pack(">HH", HKDF_SHA256, AES_128_GCM)
_WHY_NO_MEMOIZE = "permanent noise would link a device's shuffled reports."


class KeyConfig(NamedTuple):
    """A collector's public key (RFC 9458, section 3), for the one cipher suite in use."""

    key_id: int
    public_key: bytes

    @classmethod
    def from_bytes(cls, data: bytes) -> "KeyConfig":
        """Raises ValueError unless it is one whole configuration that offers our suite."""
        if len(data) < _KEY_CONFIG.size:
            raise ValueError("it is too short")
        key_id, kem, public_key, length = _KEY_CONFIG.unpack_from(data)
        suites = data[_KEY_CONFIG.size :]
        if kem != X25519 or length != len(suites) or length % len(_SUITE):
            raise ValueError("it is not one whole X25519 key configuration")
        if _SUITE not in (suites[at : at + len(_SUITE)] for at in range(0, length, len(_SUITE))):
            raise ValueError("it does not offer HKDF-SHA256 with AES-128-GCM")
        return cls(key_id, public_key)

    def to_bytes(self) -> bytes:
        return _KEY_CONFIG.pack(self.key_id, X25519, self.public_key, len(_SUITE)) + _SUITE

    @property
    def text(self) -> str:
        """As metrics.toml holds it."""
        return binascii.b2a_base64(self.to_bytes(), newline=False).decode()

    @property
    def header(self) -> bytes:
        """How every request that is sealed with this key begins."""
        return struct.pack(">BH", self.key_id, X25519) + _SUITE


class Sealing(NamedTuple):
    key: KeyConfig | None = None
    """A file without one can be planned and decoded, but a client refuses it."""
    delta: float = DEFAULT_CENTRAL_DELTA
    """Of the central epsilon of shuffled metrics."""


def read_sealing(settings: Settings) -> Sealing:
    settings.allow_only(("key", "delta"))
    return Sealing(
        _read_key(settings) if "key" in settings else None,
        settings.number("delta", MIN_CENTRAL_DELTA, MAX_CENTRAL_DELTA, DEFAULT_CENTRAL_DELTA),
    )


def _read_key(settings: Settings) -> KeyConfig:
    text = "".join(settings.text("key").split())
    try:
        return KeyConfig.from_bytes(binascii.a2b_base64(text, strict_mode=True))
    except ValueError as error:
        # The text is not repeated, since it may be the private key.
        problem = f"must be the public key that `hushtally keygen` prints: {error}."
        raise settings.error("key", problem) from None


def read_crowd(settings: Settings) -> tuple[int | None, Settings]:
    """The metric's crowd, and its settings with the permanent noise turned off if it has one."""
    if "crowd" not in settings:
        return None, settings
    crowd = settings.integer("crowd", MIN_CROWD, MAX_CROWD)
    if settings.flag("memoize", False):
        raise settings.error("memoize", f"cannot be true with a crowd: {_WHY_NO_MEMOIZE}")
    if settings.number("f", 0, 1, default=0):
        raise settings.error("f", f"must be 0 with a crowd: {_WHY_NO_MEMOIZE}")
    settings.forbid(
        ["lifetime_epsilon", "max_values"], f"cannot go with a crowd: {_WHY_NO_MEMOIZE}"
    )
    if "delta" in settings:
        problem = "cannot go with a delta: the bound for shuffling holds for a pure epsilon only."
        raise settings.error("crowd", problem)
    return crowd, settings.with_default("memoize", False)
