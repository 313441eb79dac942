"""Which proxy the environment or the system names for a URL."""

import os
import sys
from base64 import b64encode
from typing import NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

from hushtally.client import timing
from hushtally.client.delivery import UnreachableError

_LOOPBACK = ("localhost", "127.0.0.1", "::1")

_before_fork: dict[SplitResult, str | None] = {}


class Proxy(NamedTuple):
    host: str
    port: int
    is_secure: bool
    headers: dict[str, str]


def proxy_for(url: SplitResult) -> Proxy | None:
    address = None if url.hostname in _LOOPBACK else _look_up(url)
    return _parse(address, url) if address else None


def _look_up(url: SplitResult) -> str | None:
    has_variable = any(name.lower().endswith("_proxy") for name in os.environ)
    if not has_variable and sys.platform not in ("darwin", "win32"):
        return None
    from urllib import request  # It is slow to import.

    if sys.platform == "darwin" and timing.is_forked_child():
        # To ask macOS for its settings after a fork can crash the process.
        variables = request.getproxies_environment()
        if not variables:
            return _before_fork.get(url)
        is_exempt = vars(request)["proxy_bypass_environment"](url.netloc, variables)
        return None if is_exempt else variables.get(url.scheme)
    address = request.getproxies().get(url.scheme)
    _before_fork[url] = None if address and request.proxy_bypass(url.netloc) else address
    return _before_fork[url]


def _parse(address: str, url: SplitResult) -> Proxy:
    scheme, _, rest = address.partition("://") if "://" in address else (url.scheme, "", address)
    # A password may hold characters that would end a URL's host.
    user, _, place = rest.rpartition("@")
    try:
        parts = urlsplit(f"//{place}")
        port = parts.port or (443 if "https" in (scheme, url.scheme) else 80)
    except ValueError:
        port = 0
    if not port or not parts.hostname or scheme.lower() not in ("http", "https"):
        # The address is not repeated, since it may hold a password.
        cause = f"the proxy that is set for {url.scheme} is not an address like http://host:port"
        raise UnreachableError(cause, is_lasting=False)
    credentials = b64encode(unquote(user).encode()).decode()
    headers = {"Proxy-Authorization": f"Basic {credentials}"} if ":" in user else {}
    return Proxy(parts.hostname, port, scheme == "https", headers)
