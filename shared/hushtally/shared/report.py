"""All that leaves a device about one metric in one period. Specified in docs/specification.md."""

from typing import NamedTuple

REPORT_FORMAT = 1

COLUMNS = ("format", "metric", "fingerprint", "parameters", "period", "cohort", "bits")
"""The columns of a report file. Each public segment adds one."""


class Report(NamedTuple):
    """One noisy report: its `metric`, that metric's `fingerprint`, and the device's `cohort`."""

    metric: str
    fingerprint: str
    period: str
    """The period's first day, as YYYY-MM-DD."""
    cohort: int
    bits: bytes
    """Bit i is bit i % 8 of byte i // 8, counting from the least significant."""
    segments: tuple[tuple[str, str], ...] = ()
    """Public (name, value) pairs, which no noise protects."""
    parameters: str = ""
    """The metric's public parameters, stored in files so that a mismatch can be explained."""
