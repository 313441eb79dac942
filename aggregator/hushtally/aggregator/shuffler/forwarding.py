"""The shuffler's requests to the collector. They carry nothing of any device's request."""

import json
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from itertools import chain

import urllib3
from starlette.responses import Response

from hushtally.aggregator.service.refusal import Reason, RefusalError
from hushtally.aggregator.shuffler.pools import DropNotice, ShuffledBatch
from hushtally.shared.errors import HushtallyError, InputError
from hushtally.shared.oblivious import GATEWAY_PATH, REQUEST_TYPE
from hushtally.shared.oblivious.shuffling import BATCH_PATH, DROPPED_PATH, SHUFFLE_FORMAT
from hushtally.shared.upload import ID_HEADER, RETIRED

RELAY_CONNECTIONS = 32
_RELAY_TIMEOUT = urllib3.Timeout(total=20)
# A proxy may take a whole batch before the collector starts to decrypt it.
_BATCH_TIMEOUT = urllib3.Timeout(connect=30, read=3600)
_MAX_ANSWER_BYTES = 1 << 20


class CollectorUnreachableError(HushtallyError):
    """No answer came from the collector."""


class NotTakenError(HushtallyError):
    """The collector answered, and has not taken what was sent."""


class Forwarder:
    def __init__(self, url: str, token: str | None) -> None:
        self.url = _checked_url(url)
        self._authorization = {"Authorization": f"Bearer {token}"} if token else {}
        self._connections = urllib3.PoolManager(maxsize=RELAY_CONNECTIONS, retries=False)

    def send_batch(self, batch: ShuffledBatch, pieces: Iterable[bytes]) -> bool:
        """Whether it is stored. If not, its version is retired."""
        label = batch.label
        head = {
            "format": SHUFFLE_FORMAT,
            "id": batch.id,
            "metric": label.metric,
            "fingerprint": label.fingerprint,
            "period": label.period,
            "segments": json.loads(label.segments),
            "key": label.key,
            "reports": batch.reports,
        }
        line = json.dumps(head).encode() + b"\n"
        headers = {
            "Content-Type": "application/octet-stream",
            "Content-Length": str(len(line) + batch.reports * label.length),
            ID_HEADER: batch.id,
        }
        return self._deliver(BATCH_PATH, headers, chain([line], pieces))

    def send_notice(self, notice: DropNotice) -> bool:
        body = json.dumps({"format": SHUFFLE_FORMAT, **notice._asdict()}).encode()
        return self._deliver(DROPPED_PATH, {"Content-Type": "application/json"}, body)

    def relay(self, sealed: bytes) -> Response:
        """As a relay of RFC 9458: only the content and its type go on, in each direction."""
        try:
            headers = {"Content-Type": REQUEST_TYPE}
            answer, body = self._post(GATEWAY_PATH, headers, sealed, _RELAY_TIMEOUT)
        except CollectorUnreachableError:
            raise RefusalError(Reason.UNAVAILABLE, "The collector cannot be reached.") from None
        kept = {
            n: answer.headers[n] for n in ("Content-Type", "Retry-After") if n in answer.headers
        }
        return Response(body, answer.status, kept)

    def _deliver(
        self, path: str, headers: Mapping[str, str], body: bytes | Iterable[bytes]
    ) -> bool:
        answer, text = self._post(path, {**headers, **self._authorization}, body, _BATCH_TIMEOUT)
        if answer.status == HTTPStatus.NO_CONTENT:
            return True
        try:
            refusal = json.loads(text)
            error, message = refusal["error"], ascii(refusal["message"])[1:-1][:200]
        except (ValueError, KeyError, TypeError, RecursionError):
            error, message = None, "It must be a collector that was started with --key."
        if (answer.status, error) == (RETIRED, Reason.RETIRED.value):
            return False
        raise NotTakenError(f"{self.url}{path} answered {answer.status}: {message}")

    def _post(
        self,
        path: str,
        headers: Mapping[str, str],
        body: bytes | Iterable[bytes],
        timeout: urllib3.Timeout,
    ) -> tuple[urllib3.BaseHTTPResponse, bytes]:
        try:
            answer = self._connections.request(
                "POST",
                self.url + path,
                body=body,
                headers={"User-Agent": "hushtally", **headers},
                timeout=timeout,
                redirect=False,
                preload_content=False,
                decode_content=False,
            )
            with answer:
                return answer, answer.read(_MAX_ANSWER_BYTES)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            cause = error.__cause__ or error
            raise CollectorUnreachableError(f"{self.url} cannot be reached: {cause}.") from None


def _checked_url(url: str) -> str:
    try:
        parts = urllib3.util.parse_url(url)
    except ValueError:
        parts = urllib3.util.Url()
    if parts.scheme not in ("http", "https") or not parts.host or parts.auth or parts.query:
        raise InputError(
            "--forward must be the collector's address, such as https://telemetry.example.org, "
            "with no user name or query."
        )
    return url.rstrip("/").removesuffix(BATCH_PATH)
