"""From a request's body to checked reports. One bad report refuses the whole request."""

import json
import re
from datetime import date
from typing import Any, NamedTuple

from hushtally.aggregator.collector.catalog import Catalog, SegmentValues, Version
from hushtally.aggregator.reports.writing import FileKey
from hushtally.aggregator.service.refusal import Reason, RefusalError
from hushtally.shared.mechanisms import Mechanism
from hushtally.shared.upload import ID_BYTES, MAX_DAYS_EARLY, MAX_DAYS_LATE, UPLOAD_FORMAT

MAX_BATCH_REPORTS = 1000
COHORT_BYTES = 4

_ID = re.compile(f"[0-9a-fA-F]{{{2 * ID_BYTES}}}")
_TEXT = frozenset([str])
_NO_SEGMENTS: dict[str, object] = {}


class ReportGroup(NamedTuple):
    """Reports that differ only in cohort and bits."""

    key: FileKey
    segments: SegmentValues
    records: list[bytes]
    """Each is a little-endian cohort, and then the bits."""


class CheckedUpload(NamedTuple):
    id: bytes
    latest_period: str
    reports: int
    pieces: list[ReportGroup]


def check_upload(body: bytes, catalog: Catalog, today: date) -> CheckedUpload:
    upload = _parse(body)
    version = catalog.version(upload["metric"], upload["fingerprint"])
    pieces = _check_reports(upload["reports"], version, today)
    latest_period = max([piece.key.period for piece in pieces])
    return CheckedUpload(bytes.fromhex(upload["id"]), latest_period, len(upload["reports"]), pieces)


def _parse(body: bytes) -> dict[str, Any]:
    try:
        upload = json.loads(body.decode("utf-8").removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise _malformed(f"The body is not JSON: see {place}.") from None
    except (ValueError, RecursionError):
        raise _malformed("The body is not JSON in UTF-8.") from None
    if type(upload) is not dict or type(upload.get("format")) is not int:
        raise _malformed(f'The body must be an object with "format": {UPLOAD_FORMAT}.')
    if upload["format"] != UPLOAD_FORMAT:
        message = f"This collector knows format {UPLOAD_FORMAT} only."
        raise RefusalError(Reason.UNKNOWN_VERSION, message)
    if type(upload.get("id")) is not str or not _ID.fullmatch(upload["id"]):
        raise _malformed(f'"id" must be {2 * ID_BYTES} random hexadecimal digits.')
    if type(upload.get("metric")) is not str or type(upload.get("fingerprint")) is not str:
        raise _malformed('"metric" and "fingerprint" must be text.')
    if type(upload.get("reports")) is not list or not upload["reports"]:
        raise _malformed('"reports" must be a list of one report or more.')
    if len(upload["reports"]) > MAX_BATCH_REPORTS:
        raise RefusalError(Reason.TOO_LARGE, f"Send at most {MAX_BATCH_REPORTS:,} reports at once.")
    return upload


def _check_reports(reports: list[Any], version: Version, today: date) -> list[ReportGroup]:
    mechanism = version.metric.mechanism
    pieces: list[ReportGroup] = []
    previous = None
    for index, report in enumerate(reports):
        try:
            if type(report) is not dict:
                raise _malformed("it must be an object.")
            record = _record(report.get("cohort"), report.get("bits"), mechanism)
            labels = (report.get("period"), report.get("segments", _NO_SEGMENTS))
            if labels != previous:
                pieces.append(_empty_piece(*labels, version, today))
                previous = labels
            pieces[-1].records.append(record)
        except RefusalError as refusal:
            raise RefusalError(refusal.reason, f"Report {index}: {refusal}") from None
    return pieces


def _record(cohort: object, digits: Any, mechanism: Mechanism) -> bytes:
    if type(cohort) is not int or not 0 <= cohort < mechanism.cohorts:
        raise _malformed(f'"cohort" must be a whole number from 0 to {mechanism.cohorts - 1}.')
    try:
        bits = bytes.fromhex(digits)
    except (TypeError, ValueError):
        bits = b""
    number = int.from_bytes(bits, "little")
    if len(bits) != mechanism.width or number >> mechanism.bits:
        size = f"{mechanism.bits} bits as {2 * mechanism.width} hexadecimal digits"
        raise _malformed(f'"bits" must be {size}.')
    if not mechanism.is_plausible(number):
        raise RefusalError(Reason.IMPLAUSIBLE, "no honest device is likely to send these bits.")
    return cohort.to_bytes(COHORT_BYTES, "little") + bits


def _empty_piece(period: object, segments: object, version: Version, today: date) -> ReportGroup:
    if type(period) is not str:
        raise _malformed('"period" must be text.')
    if type(segments) is not dict or not _TEXT.issuperset(map(type, segments.values())):
        raise _malformed('"segments" must be an object of texts.')
    key = version.open_periods(today).get(period)
    if key is None:
        raise RefusalError(
            Reason.BAD_PERIOD,
            f'"period" must be the first day (YYYY-MM-DD) of a {version.metric.period} that ended '
            f"under {MAX_DAYS_LATE} days ago, or starts within {MAX_DAYS_EARLY} days.",
        )
    return ReportGroup(key, version.segment_values(segments), [])


def _malformed(message: str) -> RefusalError:
    return RefusalError(Reason.MALFORMED, message)
