"""Whole metrics, from tallies that are drawn as devices would make them."""

import numpy as np
import pytest

from hushtally.aggregator import decode
from hushtally.simulations.mechanisms import made_up_texts, simulator_for
from hushtally.simulations.tallies import draw_tally
from support.bloom_counts import zipf
from support.metrics import define_metric
from support.oracles import project_onto_simplex

VALUES = made_up_texts(60)


def columns(runs, counts, periods=1, held=VALUES, **keys):
    """Each column as [run, row], and the true shares as `truth`."""
    simulator = simulator_for(define_metric("m", **keys), held)
    rng, truth = np.random.default_rng(0), simulator.truth(counts)
    tallies = (draw_tally(simulator, counts, rng, periods) for _ in range(runs))
    tables = [decode(tally, VALUES).to_arrow().to_pydict() for tally in tallies]
    for table in tables:
        table["truth"] = [truth.get(value, 0) for value in table["value"]]
    return {name: np.array([table[name] for table in tables]) for name in tables[0]}


@pytest.mark.parametrize(
    "keys",
    [
        {"kind": "string", "bits": 32, "cohorts": 32},
        {"kind": "category", "values": VALUES, "mechanism": "unary"},
        {"kind": "category", "values": VALUES, "mechanism": "direct"},
    ],
    ids=["rappor", "unary", "direct"],
)
def test_intervals_hold_over_thirty_periods_from_the_same_devices(keys):
    got = columns(6, np.rint(zipf(60) * 50_000).astype(int), periods=30, epsilon=2, **keys)
    assert 0.85 < np.std((got["unbiased_share"] - got["truth"]) / got["std_error"]) < 1.15
    assert np.mean((got["low"] <= got["truth"]) & (got["truth"] <= got["high"])) > 0.92


def test_a_skewed_category_beats_the_projection_onto_the_simplex():
    counts = np.rint(zipf(60, 1.5) * 20_000).astype(int)
    got = columns(15, counts, kind="category", values=VALUES, epsilon=2)
    projected = np.array([project_onto_simplex(run) for run in got["unbiased_share"]])
    assert np.sum((got["share"] - got["truth"]) ** 2) < np.sum((projected - got["truth"]) ** 2)
    assert got["share"].sum(axis=1) == pytest.approx(1)


def test_the_reserved_rows_are_drawn_toward_zero_only_when_they_look_empty():
    counts, held = np.full(61, 10_000), [*VALUES, "(other)"]
    got = columns(10, counts, held=held, kind="category", values=VALUES, epsilon=2)
    empty, used = got["value"] == "(none)", got["value"] == "(other)"
    assert got["share"][empty].mean() < 0.15 * got["std_error"][empty].mean()
    assert got["share"][used].mean() == pytest.approx(1 / 61, rel=0.05)


@pytest.mark.parametrize("epsilon", [5, 8])
def test_a_stray_report_or_two_is_not_a_detection(epsilon):
    counts = np.repeat([60, 0], [5, 55])
    got = columns(20, counts, kind="category", values=VALUES, epsilon=epsilon)
    assert got["detected"][got["truth"] > 0].all()
    assert np.mean(got["truth"][got["detected"]] == 0) <= 0.05
