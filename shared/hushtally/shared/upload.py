"""The body of an upload, and what its answers mean. Specified in docs/specification.md."""

import json
from collections.abc import Sequence
from datetime import date, timedelta

from hushtally.shared.report import Report

UPLOAD_FORMAT = 1
UPLOAD_PATH = "/v1/reports"
ID_BYTES = 16
ID_HEADER = "Idempotency-Key"
"""The same for every try of a report, so that a proxy can send each to the same collector."""
BUNDLE_HEADER = "Hushtally-Bundle"
"""On an answer: the most uploads that the collector takes in one request."""

MORE = "more"
"""The key that makes an upload a bundle. It lists further uploads, each with its own id."""

MAX_DAYS_LATE = 30
"""A report is taken for this many days after its period has ended. Then the period is final."""
MAX_DAYS_EARLY = 2
"""A report is taken this many days before its period starts, for clocks that run ahead."""

BUNDLE_ANSWERED = 200
ACCEPTED = 204
MALFORMED = 400
UNKNOWN_VERSION = 409
RETIRED = 410
TOO_LARGE = 413
REFUSED = 422
ERRORS = {
    "malformed": MALFORMED,
    "too_slow": 408,
    "unknown_version": UNKNOWN_VERSION,
    "retired": RETIRED,
    "too_large": TOO_LARGE,
    "unknown_encoding": 415,
    "bad_period": REFUSED,
    "implausible": REFUSED,
    "wrong_route": REFUSED,
    "unavailable": 503,
}
"""A refusal's `error` and its status. The pair tells the collector's answer from a proxy's."""


def expiry(period_end: date) -> date:
    """The first day on which a report is too late, given the first day after its period."""
    return period_end + timedelta(days=MAX_DAYS_LATE)


def upload_body(upload_id: str, reports: Sequence[Report]) -> bytes:
    """Reports of one version of a metric. The length does not depend on their bits."""
    upload = {
        "format": UPLOAD_FORMAT,
        "id": upload_id,
        "metric": reports[0].metric,
        "fingerprint": reports[0].fingerprint,
        "reports": [
            {
                "period": report.period,
                "cohort": report.cohort,
                "bits": report.bits.hex(),
                "segments": dict(report.segments),
            }
            for report in reports
        ],
    }
    return json.dumps(upload, separators=(",", ":")).encode()


def bundle_body(bodies: Sequence[bytes]) -> bytes:
    """Of bodies that `upload_body` made. A collector without bundles reads the first alone."""
    first, *others = bodies
    return b'%s,"%s":[%s]}' % (first[:-1], MORE.encode(), b",".join(others)) if others else first


def reports_in(body: bytes) -> list[Report]:
    """The reports in a body that `upload_body` or `bundle_body` made. It checks nothing."""
    first = json.loads(body)
    return [
        Report(
            upload["metric"],
            upload["fingerprint"],
            report["period"],
            report["cohort"],
            bytes.fromhex(report["bits"]),
            tuple(report["segments"].items()),
        )
        for upload in (first, *first.get(MORE, ()))
        for report in upload["reports"]
    ]
