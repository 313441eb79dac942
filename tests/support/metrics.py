"""Metrics without a file. Tests take this from here, since it is not public."""

from hushtally.shared.metrics_file import MAX_FILE_BYTES, define_metric

__all__ = ["MAX_FILE_BYTES", "define_metric"]
