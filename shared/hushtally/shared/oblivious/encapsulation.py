"""Encapsulated requests and responses (RFC 9458, section 4)."""

import os
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pyhpke import AEADId, CipherSuite, KDFId, KEMId, KEMKeyPair, PyHPKEError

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
_KEY_BYTES, _NONCE_BYTES = 16, 12
_CIPHERTEXT_START = HEADER_BYTES + ENCAPSULATED_KEY_BYTES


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
        secret = SUITE.kdf.extract(self.encapsulated_key + response_nonce, self.secret)
        key = SUITE.kdf.expand(secret, b"key", _KEY_BYTES)
        return AESGCM(key), SUITE.kdf.expand(secret, b"nonce", _NONCE_BYTES)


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
        self._header = self.config.header
        self._recipient_key = SUITE.kem.deserialize_private_key(private_key)

    def open_request(self, sealed: bytes) -> tuple[bytes, ResponseContext]:
        if len(sealed) < SEALING_OVERHEAD or not sealed.startswith(self._header):
            raise MessageError("The request is cut short, or names another key.")
        encapsulated, info = sealed[HEADER_BYTES:_CIPHERTEXT_START], REQUEST_LABEL + self._header
        try:
            context = SUITE.create_recipient_context(encapsulated, self._recipient_key, info)
            request = context.open(sealed[_CIPHERTEXT_START:])
        except (PyHPKEError, ValueError):  # The second is for a point of low order.
            raise MessageError("The request cannot be decrypted.") from None
        return request, ResponseContext(encapsulated, context.export(_RESPONSE_LABEL, _KEY_BYTES))
