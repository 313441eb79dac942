"""Encapsulated requests and responses (RFC 9458, section 4).

Devices seal with pyhpke. A gateway opens thousands of requests a second, so it runs the key
schedule of RFC 9180 itself, with all that its key fixes worked out once. Tests check each against
the other, the RFC's example and Firefox.
"""

import os
import struct
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC
from pyhpke import AEADId, CipherSuite, KDFId, KEMId, KEMKeyPair

from hushtally.shared.oblivious import (
    ENCAPSULATED_KEY_BYTES,
    HEADER_BYTES,
    SEALING_OVERHEAD,
    MessageError,
)
from hushtally.shared.sealing import AES_128_GCM, HKDF_SHA256, X25519, KeyConfig

SUITE = CipherSuite.new(KEMId(X25519), KDFId(HKDF_SHA256), AEADId(AES_128_GCM))
REQUEST_LABEL = b"message/bhttp request\0"

_RESPONSE_LABEL = b"message/bhttp response"
_KEY_BYTES, _NONCE_BYTES, _HASH_BYTES = 16, 12, 32
_CIPHERTEXT_START = HEADER_BYTES + ENCAPSULATED_KEY_BYTES
_KEM = b"HPKE-v1KEM" + struct.pack(">H", X25519)
_HPKE = b"HPKE-v1HPKE" + struct.pack(">HHH", X25519, HKDF_SHA256, AES_128_GCM)
_BASE_MODE = b"\0"
_SHA256 = SHA256()


class ResponseContext(NamedTuple):
    """What both ends of one request share, and protect its response with."""

    encapsulated_key: bytes
    secret: bytes

    def seal(self, response: bytes) -> bytes:
        response_nonce = os.urandom(_KEY_BYTES)
        cipher, nonce = self._derive(response_nonce)
        return response_nonce + cipher.encrypt(nonce, response, None)

    def open(self, sealed: bytes) -> bytes:
        cipher, nonce = self._derive(sealed[:_KEY_BYTES])
        try:
            return cipher.decrypt(nonce, sealed[_KEY_BYTES:], None)
        except InvalidTag:
            raise MessageError("The response cannot be decrypted.") from None

    def _derive(self, response_nonce: bytes) -> tuple[AESGCM, bytes]:
        secret = _extract(self.encapsulated_key + response_nonce, self.secret)
        return AESGCM(_expand(secret, b"key", _KEY_BYTES)), _expand(secret, b"nonce", _NONCE_BYTES)


def seal_request(
    key: KeyConfig, request: bytes, ephemeral: KEMKeyPair | None = None
) -> tuple[bytes, ResponseContext]:
    """Each call makes a new ephemeral key. Only test vectors may fix it."""
    public_key = SUITE.kem.deserialize_public_key(key.public_key)
    header = key.header
    encapsulated, context = SUITE.create_sender_context(
        public_key, REQUEST_LABEL + header, eks=ephemeral
    )
    secret = context.export(_RESPONSE_LABEL, _KEY_BYTES)
    return header + encapsulated + context.seal(request), ResponseContext(encapsulated, secret)


class GatewayKey:
    """A private key, with the configuration that clients are given."""

    def __init__(self, key_id: int, private_key: bytes) -> None:
        self.private_key = X25519PrivateKey.from_private_bytes(private_key)
        self.config = KeyConfig(key_id, self.private_key.public_key().public_bytes_raw())
        self._header = header = self.config.header
        context = (
            _BASE_MODE
            + _mac(b"", _HPKE + b"psk_id_hash")
            + _mac(b"", _HPKE + b"info_hash" + REQUEST_LABEL + header)
        )
        self._shared_info = _labelled(_HASH_BYTES, _KEM, b"shared_secret")
        self._key_info = _labelled(_KEY_BYTES, _HPKE, b"key" + context)
        self._nonce_info = _labelled(_NONCE_BYTES, _HPKE, b"base_nonce" + context)
        self._exporter_info = _labelled(_HASH_BYTES, _HPKE, b"exp" + context)
        self._response_info = _labelled(_KEY_BYTES, _HPKE, b"sec" + _RESPONSE_LABEL)

    def open_request(self, sealed: bytes) -> tuple[bytes, ResponseContext]:
        if len(sealed) < SEALING_OVERHEAD or not sealed.startswith(self._header):
            raise MessageError("The request is cut short, or names another key.")
        encapsulated = sealed[HEADER_BYTES:_CIPHERTEXT_START]
        try:
            secret = self._secret(encapsulated)
            cipher = AESGCM(_expand(secret, self._key_info, _KEY_BYTES))
            nonce = _expand(secret, self._nonce_info, _NONCE_BYTES)
            request = cipher.decrypt(nonce, sealed[_CIPHERTEXT_START:], None)
        except (InvalidTag, ValueError):
            raise MessageError("The request cannot be decrypted.") from None
        exporter = HMAC(_expand(secret, self._exporter_info, _HASH_BYTES), _SHA256)
        exported = _expand(exporter, self._response_info, _KEY_BYTES)
        return request, ResponseContext(encapsulated, exported)

    def _secret(self, encapsulated: bytes) -> HMAC:
        """RFC 9180, sections 4.1 and 5.1. The exchange raises ValueError for a low-order point."""
        exchanged = self.private_key.exchange(X25519PublicKey.from_public_bytes(encapsulated))
        info = self._shared_info + encapsulated + self.config.public_key
        shared = _expand(_extract(b"", _KEM + b"eae_prk" + exchanged), info, _HASH_BYTES)
        return _extract(shared, _HPKE + b"secret")


def _labelled(length: int, suite: bytes, info: bytes) -> bytes:
    return struct.pack(">H", length) + suite + info


def _extract(salt: bytes, material: bytes) -> HMAC:
    """HKDF's pseudorandom key, set up for `_expand`."""
    return HMAC(_mac(salt, material), _SHA256)


def _expand(secret: HMAC, info: bytes, length: int) -> bytes:
    """HKDF's first block, which is all that is ever needed."""
    block = secret.copy()
    block.update(info + b"\x01")
    return block.finalize()[:length]


def _mac(key: bytes, message: bytes) -> bytes:
    mac = HMAC(key, _SHA256)
    mac.update(message)
    return mac.finalize()
