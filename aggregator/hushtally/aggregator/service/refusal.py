"""Every way in which a service turns a request down. See docs/reference/codes.md."""

from enum import Enum
from http import HTTPStatus

from starlette.responses import JSONResponse

from hushtally.shared import upload


class Reason(Enum):
    """The value is the answer's `error`, and the label that the refusal is counted under."""

    MALFORMED = "malformed"
    TOO_SLOW = "too_slow"
    UNKNOWN_VERSION = "unknown_version"
    RETIRED = "retired"
    TOO_LARGE = "too_large"
    UNKNOWN_ENCODING = "unknown_encoding"
    BAD_PERIOD = "bad_period"
    IMPLAUSIBLE = "implausible"
    UNAVAILABLE = "unavailable"
    UNKNOWN_TYPE = "unknown_type"
    UNKNOWN_KEY = "unknown_key"
    WRONG_ROUTE = "wrong_route"
    SMALL_BATCH = "small_batch"
    FORBIDDEN = "forbidden"
    TOO_MANY = "too_many"


STATUSES: dict[Reason, int] = {
    Reason.MALFORMED: upload.MALFORMED,
    Reason.TOO_SLOW: HTTPStatus.REQUEST_TIMEOUT,
    Reason.UNKNOWN_VERSION: upload.UNKNOWN_VERSION,
    Reason.RETIRED: upload.RETIRED,
    Reason.TOO_LARGE: upload.TOO_LARGE,
    Reason.UNKNOWN_ENCODING: HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
    Reason.BAD_PERIOD: upload.REFUSED,
    Reason.IMPLAUSIBLE: upload.REFUSED,
    Reason.UNAVAILABLE: HTTPStatus.SERVICE_UNAVAILABLE,
    Reason.UNKNOWN_TYPE: HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
    Reason.UNKNOWN_KEY: upload.UNKNOWN_VERSION,
    Reason.WRONG_ROUTE: upload.REFUSED,
    Reason.SMALL_BATCH: upload.REFUSED,
    Reason.FORBIDDEN: HTTPStatus.FORBIDDEN,
    Reason.TOO_MANY: HTTPStatus.TOO_MANY_REQUESTS,
}
HEADERS = {
    Reason.TOO_SLOW: {"Connection": "close"},
    Reason.UNKNOWN_VERSION: {"Retry-After": "300"},
    Reason.UNKNOWN_ENCODING: {"Accept-Encoding": "gzip"},
    Reason.UNAVAILABLE: {"Retry-After": "30"},
}


class RefusalError(Exception):
    """Its message goes to the sender alone, and repeats nothing that was sent."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason

    def in_bundle(self) -> dict[str, object]:
        """The answer for one upload of many, which has no status line or headers of its own."""
        reason = self.reason
        answer: dict[str, object] = {
            "status": STATUSES[reason],
            "error": reason.value,
            "message": str(self),
        }
        wait = HEADERS.get(reason, {}).get("Retry-After")
        return {**answer, "retry_after": int(wait)} if wait else answer

    def response(self) -> JSONResponse:
        answer = {"error": self.reason.value, "message": str(self)}
        return JSONResponse(answer, STATUSES[self.reason], HEADERS.get(self.reason))


def malformed(message: str) -> RefusalError:
    return RefusalError(Reason.MALFORMED, message)
