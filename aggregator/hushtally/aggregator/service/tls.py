"""A service's own TLS, with a certificate that can be renewed while it runs."""

import ssl
from pathlib import Path

from hushtally.shared.errors import InputError


class ServerCertificate:
    def __init__(self, chain: Path, key: Path | None) -> None:
        self._chain = chain
        self._key = key
        self.context = self._current = self._load()
        self.context.sni_callback = self._use_current

    def reload(self) -> None:
        self._current = self._load()

    def _use_current(self, connection: ssl.SSLObject, name: str | None, context: object) -> None:
        connection.context = self._current

    def _load(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        # A resumed session would link a device's connections. TLS 1.2 resumes from a cache that
        # Python cannot turn off, while TLS 1.3 needs a ticket.
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        context.num_tickets = 0
        files = f"{self._chain} and {self._key}" if self._key else self._chain
        try:
            # Without a password, OpenSSL would wait for one at the terminal.
            context.load_cert_chain(self._chain, self._key, password="")
        except ssl.SSLError:
            cause = "it needs a certificate chain and its own unencrypted key, both in PEM"
            raise InputError(f"TLS cannot use {files}: {cause}.") from None
        except OSError as error:
            raise InputError(f"TLS cannot use {files}: {error.strerror}.") from None
        return context
