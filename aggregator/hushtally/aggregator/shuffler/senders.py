"""The limit on reports from one sender. Its counts are in memory only, and name no address."""

import logging
import mmap
import os
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_address

from starlette.types import Scope

from hushtally.aggregator.shuffler.labels import PoolLabel

Network = IPv4Network | IPv6Network

CROWD_FRACTION = 100
MIN_DEFAULT_LIMIT = 20
DAYS_OF_LIMIT = 5
"""A period is open for up to two months, so a daily limit alone would admit most of a crowd."""
_COUNTERS = 1 << 23
_IPV6_PREFIX_BYTES = 8
_PROXY_HEADERS = (b"x-forwarded-for", b"forwarded", b"x-real-ip", b"via")
LOCAL = ("127.0.0.1", "::1")
_LOCAL_WARNING = (
    "Reports from this machine have no limit for each sender. If a proxy here forwards them, have "
    "it set X-Forwarded-For, which also hides /metrics, and add --trusted-proxy 127.0.0.1. This "
    "is said only once."
)

log = logging.getLogger(__name__)


class _Counters:
    """A fixed table under a salted hash. A collision can only lower a limit."""

    def __init__(self) -> None:
        self._salt = os.urandom(16).hex()
        self.counts = memoryview(mmap.mmap(-1, 4 * _COUNTERS)).cast("I")

    def cell(self, key: str) -> int:
        return hash(self._salt + key) % _COUNTERS


class SenderLimit:
    """Counts each sender's reports of one version and period: in a day, and in all."""

    def __init__(self, limit: int | None, proxies: Sequence[Network]) -> None:
        self._limit = limit
        self._proxies = proxies
        self._has_warned = False
        self._day = date.min
        self._today = _Counters()
        self._by_expiry_month = defaultdict[str, _Counters](_Counters)

    def sender_of(self, scope: Scope) -> str | None:
        """None for a sender that has no limit."""
        address: str = scope["client"][0] if scope.get("client") else ""
        if self._proxies:
            address = self._behind_proxies(address, scope)
        if address in LOCAL and self._limit is None:
            # Either a local test, or a proxy whose devices would all share one limit.
            if not self._has_warned:
                self._has_warned = True
                log.warning(_LOCAL_WARNING)
            return None
        return _ipv6_sender(address) if ":" in address else address

    def admits(self, sender: str, label: PoolLabel, today: date) -> bool:
        if today != self._day:
            self._day, self._today = today, _Counters()
            for month in [each for each in self._by_expiry_month if each < f"{today:%Y-%m}"]:
                del self._by_expiry_month[month]
        key = f"{label.fingerprint}{label.period}{sender}"
        limit = self._limit or max(MIN_DEFAULT_LIMIT, label.crowd // CROWD_FRACTION)
        daily, overall = self._today, self._by_expiry_month[label.expires[:7]]
        in_day, in_all = daily.cell(key), overall.cell(key)
        if daily.counts[in_day] >= limit or overall.counts[in_all] >= DAYS_OF_LIMIT * limit:
            return False
        daily.counts[in_day] += 1
        overall.counts[in_all] += 1
        return True

    def _behind_proxies(self, peer: str, scope: Scope) -> str:
        """The last address that a trusted proxy gave. The sender can forge earlier ones."""
        header = b",".join(value for name, value in scope["headers"] if name == b"x-forwarded-for")
        forwarded = header.decode("latin-1").replace(",", " ").split()
        while forwarded and _is_within(peer, self._proxies):
            peer = _without_port(forwarded.pop())
        return peer


def comes_directly_from(scope: Scope, networks: Sequence[Network]) -> bool:
    """Whether a request came from one of these networks, with no sign of a proxy."""
    # Unless told otherwise, nginx adds none of the headers, but speaks HTTP/1.0.
    is_proxied = scope["http_version"] == "1.0" or any(
        name in _PROXY_HEADERS for name, _ in scope["headers"]
    )
    peer = scope.get("client")
    return peer is not None and not is_proxied and _is_within(peer[0], networks)


def _is_within(address: str, networks: Sequence[Network]) -> bool:
    try:
        parsed = ip_address(address)
    except ValueError:
        return False
    return any(parsed in network for network in networks)


def _without_port(address: str) -> str:
    if address.startswith("["):
        return address[1:].partition("]")[0]
    return address.partition(":")[0] if address.count(":") == 1 else address


def _ipv6_sender(address: str) -> str:
    """One subscriber has a whole /64."""
    try:
        parsed = IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or parsed.packed[:_IPV6_PREFIX_BYTES].hex())
