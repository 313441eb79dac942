"""Checking the labels that come with sealed reports, which is all that a shuffler can read."""

import binascii
import json
from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from hushtally.aggregator.collector.catalog import Catalog
from hushtally.aggregator.service.refusal import Reason, RefusalError
from hushtally.shared.errors import InputError
from hushtally.shared.oblivious import HEADER_BYTES
from hushtally.shared.oblivious.shuffling import MAX_SHUFFLE_REPORTS, SHUFFLE_FORMAT, sealed_length
from hushtally.shared.sealing import KeyConfig
from hushtally.shared.upload import ID_BYTES

_REMEMBERED_LABELS = 10_000


class PoolLabel(NamedTuple):
    """What a pool's reports share: all that the collector sees but their cohorts and bits."""

    metric: str
    fingerprint: str
    period: str
    segments: str
    """As JSON."""
    key: str
    length: int
    crowd: int
    expires: str
    """The first day on which devices' reports of this period are no longer taken."""


class SealedReport(Struct, gc=False):
    id: bytes
    latest_period: str
    """Its only period, under the name that `SeenIds` reads."""
    label: PoolLabel
    sealed: bytes


def parse_reports(body: bytes) -> list[Any]:
    try:
        request = msgspec.json.decode(body)
        number, reports = request["format"], request["reports"]
    except (msgspec.DecodeError, ValueError, RecursionError, KeyError, TypeError):
        number = reports = None
    if type(number) is not int or type(reports) is not list:
        message = 'The body must be a JSON object with "format" and a list of "reports".'
        raise RefusalError(Reason.MALFORMED, message)
    if number != SHUFFLE_FORMAT:
        message = f"This shuffler knows format {SHUFFLE_FORMAT} only."
        raise RefusalError(Reason.UNKNOWN_VERSION, message)
    if len(reports) > MAX_SHUFFLE_REPORTS:
        message = f"Send at most {MAX_SHUFFLE_REPORTS:,} reports at once."
        raise RefusalError(Reason.TOO_LARGE, message)
    return reports


class LabelChecker:
    """Crowds come from the shuffler's own copy of metrics.toml, and from no request or answer."""

    def __init__(self, metrics_files: Sequence[str]) -> None:
        self._catalog = Catalog(metrics_files)
        metrics = self._catalog.metrics
        if not any(metric.crowd for metric in metrics):
            raise InputError("No metric has a crowd, so there is nothing to shuffle.")
        self.has_unshuffled_metrics = not all(metric.crowd for metric in metrics)
        self._keys = _by_header(self._catalog.keys)
        self._today = date.min
        self._labels: dict[tuple[object, ...], PoolLabel] = {}

    def check(self, report: Any, today: date) -> SealedReport:
        if today != self._today or len(self._labels) > _REMEMBERED_LABELS:
            self._today, self._labels = today, {}
        try:
            report_id = bytes.fromhex(report["id"])
            sealed = binascii.a2b_base64(report["sealed"], strict_mode=True)
            segments = tuple(report.get("segments", {}).items())
            header = sealed[:HEADER_BYTES]
            sent = (report["metric"], report["fingerprint"], report["period"], segments, header)
            label = self._labels.get(sent)
        except (KeyError, TypeError, ValueError, AttributeError):
            raise RefusalError(Reason.MALFORMED, "A key is missing, or of a wrong type.") from None
        if label is None:
            label = self._label(*sent)
            # Text that is not declared is not kept: it may be private, and of any length.
            if set(segments) <= json.loads(label.segments).items():
                self._labels[sent] = label
        if len(sealed) != label.length or len(report_id) != ID_BYTES:
            raise RefusalError(Reason.MALFORMED, "The id or the sealed report has a wrong length.")
        return SealedReport(report_id, label.period, label, sealed)

    def _label(
        self, name: Any, fingerprint: Any, period: Any, segments: Any, header: bytes
    ) -> PoolLabel:
        texts = (name, fingerprint, period, *(value for _, value in segments))
        if not all(type(text) is str for text in texts) or len(header) < HEADER_BYTES:
            raise RefusalError(Reason.MALFORMED, "A label is not text, or the report is empty.")
        version = self._catalog.version(name, fingerprint)
        metric = version.metric
        if not metric.crowd:
            raise RefusalError(Reason.WRONG_ROUTE, "This metric has no crowd.")
        if period not in version.open_periods(self._today):
            raise RefusalError(Reason.BAD_PERIOD, "The period is too early or too late.")
        if header not in self._keys:
            raise RefusalError(Reason.UNKNOWN_KEY, "The key is in no --metrics file.")
        return PoolLabel(
            metric=name,
            fingerprint=fingerprint,
            period=period,
            segments=json.dumps(dict(version.segment_values(dict(segments))), sort_keys=True),
            key=self._keys[header].text,
            length=sealed_length(metric),
            crowd=metric.crowd,
            expires=str(version.expiry(date.fromisoformat(period))),
        )


def _by_header(keys: set[KeyConfig]) -> dict[bytes, KeyConfig]:
    if not keys:
        raise InputError("No --metrics file has a [sealing] key. `hushtally keygen` makes one.")
    by_header = {key.header: key for key in keys}
    if len(by_header) < len(keys):
        raise InputError(
            "Two [sealing] keys have the same id, so their reports cannot be kept apart. "
            "Make the newer key again, with another --key-id."
        )
    return by_header
