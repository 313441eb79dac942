"""Oblivious HTTP, and the messages that travel in it. Only `encapsulation` needs the extra."""

from importlib.util import find_spec

from hushtally.shared.errors import InputError

GATEWAY_PATH = "/.well-known/ohttp-gateway"
SHUFFLE_PATH = "/v1/shuffle"
REQUEST_TYPE = "message/ohttp-req"
RESPONSE_TYPE = "message/ohttp-res"
KEYS_TYPE = "application/ohttp-keys"

HEADER_BYTES = 7
ENCAPSULATED_KEY_BYTES = 32
TAG_BYTES = 16
SEALING_OVERHEAD = HEADER_BYTES + ENCAPSULATED_KEY_BYTES + TAG_BYTES


class MessageError(ValueError):
    """A message cannot be parsed or decrypted. The text repeats nothing of it."""


def require_extra(purpose: str) -> None:
    """Does not import it, which would cost an app time on runs that send nothing."""
    if find_spec("pyhpke") is None:
        raise InputError(f"{purpose} needs an extra: pip install 'hushtally[sealed]'")
