"""Reports from the real Encoder: a new secret for each device, and the system's own randomness."""

import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hushtally.aggregator.arrays import ByteRows, Floats
from hushtally.client.encoder import SECRET_BYTES, Encoder
from hushtally.shared.domain import NONE, Value
from hushtally.shared.metric import Metric
from hushtally.simulations.audit.external import Command, external_reports
from hushtally.simulations.mechanisms import simulator_for
from hushtally.simulations.parallel import Workers
from hushtally.simulations.tallies import period_names

WATCHED_BYTES = 64
"""Of a longer report, single bits are watched only in this many bytes, half at each end."""

_REPORTS_PER_TASK = 10_000
# Permanent noise must outlast a restart of the app, as well as a period.
_RUNS = 4

Pair = tuple[Value, Value]


class SampleSpec(NamedTuple):
    metric: Metric
    value: Value
    """What every device holds."""
    pair: Pair
    """The two values that the attacker tries to tell apart."""
    devices: int
    reports: int = 1
    """From each device."""
    encoder: Command = ()
    """A program that takes the place of Python's `Encoder`."""


class Sample(NamedTuple):
    """One entry for each device."""

    scores: Floats
    """The evidence for the first of the pair, summed over the device's reports."""
    rows: ByteRows
    """The watched bytes of its first report."""


def draw_samples(requests: list[SampleSpec], workers: Workers, title: str) -> list[Sample]:
    parts = [_split(request) for request in requests]
    tasks = [task for part in parts for task in part]
    drawn = iter(workers.map(_encode, tasks, title, "batches"))
    grouped = ([next(drawn) for _ in part] for part in parts)
    return [Sample(*map(np.concatenate, zip(*group, strict=True))) for group in grouped]


def report_bit(watched_bit: int, width: int) -> int:
    """The place in the whole report of a bit of the watched bytes."""
    skipped = max(width - WATCHED_BYTES, 0) if watched_bit >= 4 * WATCHED_BYTES else 0
    return watched_bit + 8 * skipped


def _split(request: SampleSpec) -> list[SampleSpec]:
    step = max(1, _REPORTS_PER_TASK // request.reports)
    starts = range(0, request.devices, step)
    return [request._replace(devices=min(step, request.devices - start)) for start in starts]


def _encode(request: SampleSpec) -> Sample:
    evidence = simulator_for(request.metric, request.pair).evidence
    scores, rows = [], []
    for reports in _reports_by_device(request):
        scores.append(sum(evidence(c, int.from_bytes(bits, "little")) for c, bits in reports))
        rows.append(_watched(reports[0][1]))
    packed = np.frombuffer(b"".join(rows), np.uint8).reshape(request.devices, -1)
    return Sample(np.array(scores, np.float64), packed)


def _reports_by_device(request: SampleSpec) -> Iterator[list[tuple[int, bytes]]]:
    metric = request.metric
    recorded = None if request.value == NONE else request.value
    periods = period_names(metric.period, request.reports)
    step = -(-len(periods) // _RUNS)
    runs = [periods[start : start + step] for start in range(0, len(periods), step)]
    if request.encoder:
        lengths = list(map(len, runs))
        yield from external_reports(request.encoder, metric, recorded, request.devices, lengths)
        return
    for _ in range(request.devices):
        secret = os.urandom(SECRET_BYTES)
        reports = []
        for run in runs:
            encoder = Encoder(metric, secret)
            reports += [encoder.encode(recorded, period=period) for period in run]
        yield [(report.cohort, report.bits) for report in reports]


def _watched(bits: bytes) -> bytes:
    half = WATCHED_BYTES // 2
    return bits if len(bits) <= WATCHED_BYTES else bits[:half] + bits[-half:]
