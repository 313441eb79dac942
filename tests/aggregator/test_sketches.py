"""Tallies and estimates of Apple's sketches."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import hadamard

from hushtally.aggregator import decode
from hushtally.aggregator.errors import DamagedFileError
from hushtally.aggregator.mechanisms import estimator_for
from hushtally.aggregator.mechanisms.common import sketch as sketch_module
from hushtally.aggregator.mechanisms.common.hadamard import transform
from hushtally.shared.errors import InputError
from hushtally.simulations.mechanisms import made_up_texts, simulator_for
from hushtally.simulations.tallies import draw_tally
from support.oracles import sketch_variance
from support.text import rows_by_value, sketch, zipf_counts

MECHANISMS = ["cms", "hcms"]


@pytest.fixture(params=["regression", "count mean"])
def either_estimator(request, monkeypatch):
    """Sketches that are large enough for the paper's estimator would make the tests slow."""
    if request.param == "count mean":
        monkeypatch.setattr(sketch_module, "_MOST_REGRESSED_CELLS", 0)


@pytest.mark.parametrize("size", [2, 32, 64, 2048])
def test_the_transform_is_the_product_with_sylvesters_matrix(size):
    rows = np.random.default_rng(0).integers(-(10**9), 10**9, (3, size))
    assert np.array_equal(transform(rows), rows @ hadamard(size))


@given(st.integers(2, 70), st.sampled_from([1, 3, 500]), st.integers(0, 600), st.booleans())
def test_a_tally_counts_each_bit_however_full_its_rows_are(bits, rows, reports, all_set):
    rng = np.random.default_rng(reports)
    cohorts, sent = (
        rng.integers(rows, size=reports),
        rng.integers(2, size=(reports, bits)) | all_set,
    )
    sums, expected = np.zeros((2, rows, bits), np.int64)
    estimator = estimator_for(sketch("cms", bits=bits, hashes=rows).mechanism)
    estimator.add(sums, cohorts, np.packbits(sent, axis=1, bitorder="little"))
    np.add.at(expected, cohorts, sent)
    assert np.array_equal(sums, expected)


def test_a_hadamard_tally_adds_up_signs_and_refuses_a_coefficient_that_does_not_exist():
    estimator = estimator_for(sketch("hcms", bits=4, hashes=2).mechanism)
    sums = np.zeros((2, 4), np.int64)
    estimator.add(sums, np.array([0, 1, 1, 1]), np.array([[2], [7], [7], [0]], np.uint8))
    assert sums.tolist() == [[0, 1, 0, 0], [1, 0, 0, -2]]
    with pytest.raises(DamagedFileError):
        estimator.add(sums, np.array([0]), np.array([[8]], np.uint8))


@pytest.mark.usefixtures("either_estimator")
@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_the_variance_is_within_a_tenth_of_the_papers(mechanism):
    """6,000 squared errors measure a variance to 1.8%."""
    metric = sketch(mechanism, bits=1024, hashes=128, epsilon=4)
    devices, rng = 50_000, np.random.default_rng(0)
    simulator, counts = simulator_for(metric, made_up_texts(3000)), zipf_counts(3000, devices)
    truth, errors = simulator.truth(counts), []
    for _ in range(2):
        rows = rows_by_value(decode(draw_tally(simulator, counts, rng), list(truth)))
        errors += [rows[value]["unbiased_share"] - share for value, share in truth.items()]
    paper = sketch_variance(mechanism, 1024, 128, 4, truth.values(), counts.sum())
    assert np.mean(np.square(errors)) == pytest.approx(paper, rel=0.1)


@pytest.mark.usefixtures("either_estimator")
@pytest.mark.parametrize(("periods", "memoize"), [(1, True), (20, True), (20, False)])
@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_errors_are_as_stated_and_intervals_hold(mechanism, periods, memoize):
    metric = sketch(mechanism, bits=256, hashes=64, memoize=memoize)
    simulator, counts = simulator_for(metric, made_up_texts(400)), zipf_counts(400, 200_000)
    truth, rng = (
        simulator.truth(counts) | {f"absent {n}": 0 for n in range(400)},
        np.random.default_rng(0),
    )
    rows = rows_by_value(decode(draw_tally(simulator, counts, rng, periods), list(truth)))
    scores = [(rows[v]["unbiased_share"] - s) / rows[v]["std_error"] for v, s in truth.items()]
    assert np.sqrt(np.mean(np.square(scores))) == pytest.approx(1, abs=0.12)
    assert np.mean([rows[v]["low"] <= s <= rows[v]["high"] for v, s in truth.items()]) > 0.92


def test_a_large_sketch_refuses_work_that_would_not_end():
    simulator = simulator_for(sketch("cms", bits=2, hashes=65_536), ["a"])
    total = draw_tally(simulator, np.array([10]), np.random.default_rng(0))
    with pytest.raises(InputError, match="too large for nnls"):
        decode(total, made_up_texts(600), method="nnls")
    with pytest.raises(InputError, match="the limit is 262,144 values"):
        decode(total, made_up_texts(262_144))
