"""What devices, a shuffler and the collector send each other.

Specified in docs/specification.md.
"""

from datetime import date, timedelta

from hushtally.shared.metric import Metric
from hushtally.shared.oblivious import SEALING_OVERHEAD
from hushtally.shared.oblivious.binary_http import BinaryRequest
from hushtally.shared.report import Report
from hushtally.shared.upload import expiry

SHUFFLE_FORMAT = 1
BATCH_PATH = "/v1/batches"
DROPPED_PATH = "/v1/dropped"

MAX_SHUFFLE_REPORTS = 1000
MAX_DAYS_HELD = 6
"""How much longer than a device's report a shuffler's batch is taken."""

_COHORT_BYTES = 4


def final_day(metric: Metric, period_end: date) -> date:
    """The first day on which the collector takes no report of a period, by any route."""
    return expiry(period_end) + timedelta(days=MAX_DAYS_HELD if metric.crowd else 0)


def shuffled_request(report: Report) -> bytes:
    """The plaintext of a report for a shuffler: no id, no segments, and only one encoding."""
    record = report.cohort.to_bytes(_COHORT_BYTES, "little") + report.bits
    return _request(report.fingerprint, report.period, record)


def request_frame(metric: Metric, period: str) -> tuple[bytes, bytes]:
    """The bytes before and after the cohort and bits, in each such plaintext of a period."""
    size = _COHORT_BYTES + metric.mechanism.width
    request = _request(metric.fingerprint, period, bytes(size))
    return request[: -size - 1], request[-1:]


def sealed_length(metric: Metric) -> int:
    record = bytes(_COHORT_BYTES + metric.mechanism.width)
    return SEALING_OVERHEAD + len(_request(metric.fingerprint, "YYYY-MM-DD", record))


def _request(fingerprint: str, period: str, record: bytes) -> bytes:
    content = bytes.fromhex(fingerprint) + period.encode() + record
    return BinaryRequest(b"POST", b"https", b"", BATCH_PATH.encode(), (), content).to_bytes()
