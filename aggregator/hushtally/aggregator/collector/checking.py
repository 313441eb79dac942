"""From a request's body to checked reports. One bad report refuses its whole upload."""

from binascii import a2b_hex
from codecs import BOM_UTF8
from datetime import date
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Raw, Struct

from hushtally.aggregator.collector.catalog import Catalog, SegmentValues
from hushtally.aggregator.reports.validation import ReportFault, fault_of
from hushtally.aggregator.reports.writing import FileKey
from hushtally.aggregator.service.refusal import Reason, RefusalError, malformed
from hushtally.shared.mechanisms import Mechanism
from hushtally.shared.upload import ID_BYTES, MAX_DAYS_EARLY, MAX_DAYS_LATE, UPLOAD_FORMAT

MAX_UPLOAD_REPORTS = 1000
MAX_BUNDLE_UPLOADS = 1000
COHORT_BYTES = 4
_MAX_DESTINATIONS = 20_000

ReportType = TypeVar("ReportType")
MoreType = TypeVar("MoreType")


class Destination(Struct, eq=False):
    """What reports that differ only in cohort and bits share. Hashed by identity, for speed."""

    key: FileKey
    segments: SegmentValues
    mechanism: Mechanism
    width: int


class CheckedUpload(Struct, gc=False):
    id: bytes
    latest_period: str
    records: list[tuple[Destination, bytes]]
    """Each record is a little-endian cohort, and then the bits. A shuffler's batch is one entry."""
    was_sealed: bool = False


class _SentReport(Struct, gc=False):
    period: str
    cohort: int
    bits: str
    segments: dict[str, str] = {}


class _SentUpload(Struct, Generic[ReportType, MoreType], gc=False):
    format: int
    id: str
    metric: str
    fingerprint: str
    reports: list[ReportType]
    more: list[MoreType] | None = None


class _SentFormat(Struct):
    format: int


class _SentBundle(Struct):
    id: object = None
    more: list[Raw] | None = None


class CheckedBody(Struct):
    is_bundle: bool
    first_id: object
    results: list[CheckedUpload | RefusalError]


_Upload = _SentUpload[_SentReport, Raw]
_decode_body = msgspec.json.Decoder(_SentUpload[_SentReport, _Upload]).decode
_UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)


class UploadChecker:
    """For one catalog and one day, since it remembers the labels that it has checked."""

    def __init__(self, catalog: Catalog, today: date) -> None:
        self.today = today
        self._catalog = catalog
        self._cache: dict[tuple[object, ...], Destination] = {}

    def check(self, body: bytes) -> CheckedBody:
        body = body.removeprefix(BOM_UTF8)
        try:
            first = _decode_body(body)
        except _UNREADABLE:
            return self._check_separately(body)
        uploads: list[_SentUpload[_SentReport, Any]] = [first, *_limited(first.more)]
        return CheckedBody(first.more is not None, first.id, list(map(self._check, uploads)))

    def _check_separately(self, body: bytes) -> CheckedBody:
        """For a body with an unreadable upload, so that the others are still accepted."""
        try:
            bundle = msgspec.json.decode(body, type=_SentBundle)
        except _UNREADABLE:
            bundle = _SentBundle()
        results = []
        for part in [Raw(body), *_limited(bundle.more)]:
            try:
                results.append(self._check(msgspec.json.decode(part, type=_Upload)))
            except _UNREADABLE as error:
                results.append(self._unreadable(part, error))
        return CheckedBody(bundle.more is not None, bundle.id, results)

    def _check(self, upload: _SentUpload[_SentReport, Any]) -> CheckedUpload | RefusalError:
        records: list[tuple[Destination, bytes]] = []
        latest_period = ""
        try:
            upload_id = _checked_id(upload)
            for report in upload.reports:
                period = report.period
                labels: tuple[object, ...] = (upload.metric, upload.fingerprint, period)
                if report.segments:
                    labels += tuple(report.segments.items())
                index = len(records)
                destination = self._cache.get(labels) or self._destination(labels, upload, index)
                records.append((destination, _record(report, destination.mechanism, index)))
                if period > latest_period:
                    latest_period = period
        except RefusalError as refusal:
            return refusal.with_traceback(None)
        return CheckedUpload(upload_id, latest_period, records)

    def _destination(
        self, labels: tuple[object, ...], upload: _SentUpload[_SentReport, Any], index: int
    ) -> Destination:
        report = upload.reports[index]
        version = self._catalog.version(upload.metric, upload.fingerprint)
        if version.metric.crowd:
            raise RefusalError(Reason.WRONG_ROUTE, "This metric is taken only from a shuffler.")
        key = version.open_periods(self.today).get(report.period)
        if key is None:
            raise RefusalError(
                Reason.BAD_PERIOD,
                f'Report {index}: "period" must be the first day (YYYY-MM-DD) of a '
                f"{version.metric.period} that ended under {MAX_DAYS_LATE} days ago, or starts "
                f"within {MAX_DAYS_EARLY} days.",
            )
        segments, mechanism = version.segment_values(report.segments), version.metric.mechanism
        destination = Destination(key, segments, mechanism, mechanism.width)
        # Text that is not declared is not kept, even in memory.
        if report.segments.items() <= set(segments):
            if len(self._cache) >= _MAX_DESTINATIONS:
                self._cache.clear()
            self._cache[labels] = destination
        return destination

    def _unreadable(self, body: Raw, error: Exception) -> RefusalError:
        """A newer format or version may look malformed, but its sender must be told to retry."""
        try:
            if msgspec.json.decode(body, type=_SentFormat).format != UPLOAD_FORMAT:
                return _unknown_format()
            upload = msgspec.json.decode(body, type=_SentUpload[Raw, Raw])
            _checked_id(upload)
            self._catalog.version(upload.metric, upload.fingerprint)
        except RefusalError as refusal:
            return refusal
        except _UNREADABLE:
            pass
        cause = error if isinstance(error, msgspec.DecodeError) else "it is not JSON in UTF-8"
        return malformed(f"This is not an upload of format {UPLOAD_FORMAT}: {cause}.")


def _limited(more: list[MoreType] | None) -> list[MoreType]:
    if len(more or ()) >= MAX_BUNDLE_UPLOADS:
        message = f"Send at most {MAX_BUNDLE_UPLOADS:,} uploads at once."
        raise RefusalError(Reason.TOO_LARGE, message)
    return more or []


def _checked_id(upload: _SentUpload[Any, Any]) -> bytes:
    """Also makes the other checks that need no catalog."""
    if upload.format != UPLOAD_FORMAT:
        raise _unknown_format()
    try:
        upload_id = a2b_hex(upload.id)
    except ValueError:
        upload_id = b""
    if len(upload_id) != ID_BYTES:
        raise malformed(f'"id" must be {2 * ID_BYTES} random hexadecimal digits.')
    if not upload.reports:
        raise malformed('"reports" must be a list of one report or more.')
    if len(upload.reports) > MAX_UPLOAD_REPORTS:
        raise RefusalError(
            Reason.TOO_LARGE, f"Send at most {MAX_UPLOAD_REPORTS:,} reports at once."
        )
    return upload_id


def _record(report: _SentReport, mechanism: Mechanism, index: int) -> bytes:
    try:
        bits = bytes.fromhex(report.bits)
    except ValueError:
        bits = b""
    fault = fault_of(mechanism, report.cohort, bits)
    if fault is None:
        return report.cohort.to_bytes(COHORT_BYTES, "little") + bits
    if fault is ReportFault.COHORT:
        raise malformed(f'Report {index}: "cohort" must be from 0 to {mechanism.cohorts - 1}.')
    if fault is ReportFault.SIZE:
        size = f"{mechanism.bits} bits as {2 * mechanism.width} hexadecimal digits"
        raise malformed(f'Report {index}: "bits" must be {size}.')
    message = f"Report {index}: no honest device is likely to send these bits."
    raise RefusalError(Reason.IMPLAUSIBLE, message)


def _unknown_format() -> RefusalError:
    return RefusalError(
        Reason.UNKNOWN_VERSION, f"This collector knows format {UPLOAD_FORMAT} only."
    )
