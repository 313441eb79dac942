"""Metrics of the sketches, of discovery and of joint counts, and what they decode to."""

import numpy as np

from support.metrics import define_metric

BROWSERS = {"kind": "category", "values": ["Safari", "Chrome"]}
SYSTEMS = {"kind": "category", "values": ["iOS", "Android"]}
STRING = {"kind": "string"}
BOOLEAN = {"kind": "boolean"}


def sketch(mechanism, **keys):
    return define_metric("m", **{"kind": "string", "mechanism": mechanism, "epsilon": 2} | keys)


def discovery(**keys):
    return define_metric("m", **{"kind": "discovery", "epsilon": 4} | keys)


def joint(first=BROWSERS, second=SYSTEMS, **keys):
    return define_metric("m", kind="joint", first=first, second=second, **{"epsilon": 2} | keys)


def zipf_counts(values, devices):
    weights = 1 / np.arange(1, values + 1)
    return np.rint(devices * weights / weights.sum()).astype(np.int64)


def rows_by_value(estimates):
    return {row["value"]: row for row in estimates.to_arrow().to_pylist()}
