"""Metrics of the numeric kinds, and tallies of them."""

import numpy as np

from hushtally.aggregator.mechanisms import add_reports, empty_tally
from hushtally.simulations.mechanisms import simulator_for
from support.metrics import define_metric


def number(**keys):
    return define_metric("m", **{"kind": "number", "low": 0, "high": 100, "epsilon": 2} | keys)


def histogram(**keys):
    spacing = {} if "edges" in keys else {"low": 0, "high": 100, "buckets": 10}
    return define_metric("m", **{"kind": "histogram", "epsilon": 2} | spacing | keys)


def vector(**keys):
    usual = {"kind": "vector", "dimensions": 2, "max_norm": 5, "epsilon": 2, "delta": 1e-6}
    return define_metric("m", **usual | keys)


def simulator_of(metric, recorded):
    return simulator_for(metric, [metric.mechanism.domain.normalize(each) for each in recorded])


def tally_of(metric, reports):
    total = empty_tally(metric)
    rows = np.frombuffer(b"".join(report.bits for report in reports), np.uint8)
    cohorts = np.array([report.cohort for report in reports])
    add_reports(total, reports[0].period, cohorts, rows.reshape(len(reports), -1))
    return total
