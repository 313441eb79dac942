"""The file that holds one of a collector's private keys. Specified in docs/specification.md."""

import base64
import os
import tomllib
from collections.abc import Iterable
from pathlib import Path

from hushtally.shared.errors import InputError
from hushtally.shared.oblivious.encapsulation import GatewayKey
from hushtally.shared.text_encoding import encoding_of

KEY_FILE_FORMAT = 1
_PRIVATE_KEY_BYTES = 32
_MAX_FILE_BYTES = 4096


def write_new_key(path: Path, key_id: int) -> GatewayKey:
    private_key = os.urandom(_PRIVATE_KEY_BYTES)
    key = GatewayKey(key_id, private_key)
    text = (
        "# A Hushtally collector's private key. Never give it to a relay or a shuffler.\n"
        f"# Its public key is {key.config.text}\n"
        f"format = {KEY_FILE_FORMAT}\n"
        f"key_id = {key_id}\n"
        f'private_key = "{base64.b64encode(private_key).decode()}"\n'
    )
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise InputError(
            f"{path} exists, and reports may be sealed with the key in it. Name a new file."
        ) from None
    with open(descriptor, "w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(descriptor)
    return key


def read_keys(paths: Iterable[Path]) -> list[GatewayKey]:
    keys: dict[int, GatewayKey] = {}
    for path in paths:
        key = _read_key(path)
        if keys.setdefault(key.config.key_id, key).config != key.config:
            raise InputError(
                f"{path} has the key id {key.config.key_id}, as another --key has. "
                "Make the newer key again, with another --key-id."
            )
    return list(keys.values())


def _read_key(path: Path) -> GatewayKey:
    with open(path, "rb") as file:
        data = file.read(_MAX_FILE_BYTES)
    try:
        table = tomllib.loads(data.decode(encoding_of(data)))
        if table["format"] == KEY_FILE_FORMAT and table["key_id"] in range(256):
            private_key = base64.b64decode(table["private_key"], validate=True)
            return GatewayKey(int(table["key_id"]), private_key)
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    raise InputError(f"{path} is not a key file from `hushtally keygen --out`.")
