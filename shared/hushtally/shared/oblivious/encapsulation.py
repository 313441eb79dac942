"""Encapsulated requests and responses (RFC 9458, section 4), on pyhpke."""

import os
from typing import NamedTuple

from pyhpke import (
    AEADId,
    AEADKeyInterface,
    CipherSuite,
    ContextInterface,
    KDFId,
    KEMId,
    KEMKeyPair,
    OpenError,
)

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
_RESPONSE_NONCE_BYTES = max(SUITE.aead.key_size, SUITE.aead.nonce_size)
_CIPHERTEXT_START = HEADER_BYTES + ENCAPSULATED_KEY_BYTES


class ResponseContext(NamedTuple):
    """What both ends of one request share, and protect its response with."""

    encapsulated_key: bytes
    context: ContextInterface

    def seal(self, response: bytes) -> bytes:
        response_nonce = os.urandom(_RESPONSE_NONCE_BYTES)
        key, nonce = self._derive(response_nonce)
        return response_nonce + key.seal(response, nonce)

    def open(self, sealed: bytes) -> bytes:
        key, nonce = self._derive(sealed[:_RESPONSE_NONCE_BYTES])
        try:
            return key.open(sealed[_RESPONSE_NONCE_BYTES:], nonce)
        except Exception:  # pyhpke passes on whatever its backend raises.
            raise MessageError("The response cannot be decrypted.") from None

    def _derive(self, response_nonce: bytes) -> tuple[AEADKeyInterface, bytes]:
        kdf, aead = SUITE.kdf, SUITE.aead
        secret = self.context.export(_RESPONSE_LABEL, _RESPONSE_NONCE_BYTES)
        extracted = kdf.extract(self.encapsulated_key + response_nonce, secret)
        key = aead.import_key(kdf.expand(extracted, b"key", aead.key_size))
        return key, kdf.expand(extracted, b"nonce", aead.nonce_size)


def seal_request(
    key: KeyConfig, request: bytes, ephemeral: KEMKeyPair | None = None
) -> tuple[bytes, ResponseContext]:
    """Each call makes a new ephemeral key. Only test vectors may fix it."""
    public_key = SUITE.kem.deserialize_public_key(key.public_key)
    header = key.header
    encapsulated, context = SUITE.create_sender_context(
        public_key, REQUEST_LABEL + header, eks=ephemeral
    )
    return header + encapsulated + context.seal(request), ResponseContext(encapsulated, context)


class GatewayKey:
    """A private key, with the configuration that clients are given."""

    def __init__(self, key_id: int, private_key: bytes) -> None:
        self.private_key = SUITE.kem.deserialize_private_key(private_key)
        self.config = KeyConfig(key_id, self.private_key.raw.public_key().public_bytes_raw())
        self._header = self.config.header

    def open_request(self, sealed: bytes) -> tuple[bytes, ResponseContext]:
        if len(sealed) < SEALING_OVERHEAD or not sealed.startswith(self._header):
            raise MessageError("The request is cut short, or names another key.")
        encapsulated = sealed[HEADER_BYTES:_CIPHERTEXT_START]
        try:
            context = SUITE.create_recipient_context(
                encapsulated, self.private_key, REQUEST_LABEL + self._header
            )
            return context.open(sealed[_CIPHERTEXT_START:]), ResponseContext(encapsulated, context)
        except (OpenError, ValueError):
            raise MessageError("The request cannot be decrypted.") from None
