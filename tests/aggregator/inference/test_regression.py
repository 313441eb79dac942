from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import nnls as reference_nnls

from hushtally.aggregator import InputError
from hushtally.aggregator.inference import design, iteration, nnls
from hushtally.aggregator.inference.regression import regress
from support.bloom_counts import assert_well_formed, draw, holds, zipf


@pytest.fixture(scope="module")
def sample():
    return draw(0, np.r_[zipf(40), np.zeros(40)], 10**6, bits=16, hashes=2, cohorts=32)


def matrix_of(positions, bits):
    """[cell, candidate], built the plain way."""
    is_set = (positions[:, :, None] == np.arange(bits)[:, None]).any(axis=1)
    return is_set.reshape(-1, positions.shape[2]).astype(float)


def test_the_same_input_gives_the_same_output(sample):
    first, second = (regress(sample.counts, sample.positions) for _ in range(2))
    np.testing.assert_equal(astuple(first), astuple(second))


def test_the_order_of_candidates_does_not_matter(sample):
    forward = regress(sample.counts, sample.positions)
    backward = regress(sample.counts, sample.positions[:, :, ::-1])
    assert backward.share[::-1] == pytest.approx(forward.share, abs=1e-6)


def test_a_lower_alpha_detects_fewer(sample):
    strict, loose = (regress(sample.counts, sample.positions, alpha=a) for a in (1e-9, 0.2))
    assert strict.detected.sum() < loose.detected.sum()
    assert loose.detected[strict.detected].all()
    assert strict.detection_floor > loose.detection_floor


def test_a_solver_that_does_not_converge_says_so_and_still_covers(sample, monkeypatch):
    converged = regress(sample.counts, sample.positions)
    monkeypatch.setattr(iteration, "MOST_STEPS", 1)
    shares = regress(sample.counts, sample.positions)
    assert converged.warnings == ()
    assert "did not converge" in shares.warnings[-1].message
    assert (shares.std_error > converged.std_error).all()
    assert holds(shares, sample.truth).mean() > 0.9


def test_nnls_agrees_with_scipy(sample):
    counts = sample.counts
    gap = counts.rate_if_set - counts.rate_if_clear
    observed = (counts.ones / counts.reports[:, None] - counts.rate_if_clear) / gap
    weights = np.sqrt(counts.reports).repeat(16)
    matrix = matrix_of(sample.positions, 16) * weights[:, None]
    expected, _ = reference_nnls(matrix, observed.ravel() * weights)
    shares = regress(counts, sample.positions, method="nnls")
    assert shares.share == pytest.approx(expected, abs=1e-5)
    assert_well_formed(shares)


def test_nnls_says_when_it_runs_out_of_steps(sample, monkeypatch):
    monkeypatch.setattr(nnls, "MOST_STEPS", 2)
    assert (
        "did not converge"
        in regress(sample.counts, sample.positions, method="nnls").warnings[-1].message
    )


def test_the_design_in_blocks_is_the_plain_matrix(sample, monkeypatch):
    monkeypatch.setattr(design, "_BLOCK_ENTRIES", 64 * 7)
    blocks, matrix = design.Design(sample.positions, 16), matrix_of(sample.positions, 16)
    rng = np.random.default_rng(0)
    by_candidate, by_cell = rng.random(80), rng.random((32, 16))
    assert blocks.scatter(by_candidate).ravel() == pytest.approx(matrix @ by_candidate)
    assert blocks.gather(by_cell) == pytest.approx(by_cell.ravel() @ matrix)
    assert (blocks.dense().reshape(matrix.shape) == matrix).all()


def test_input_that_cannot_be_decoded_is_refused(sample):
    counts, positions, _ = sample
    for changed, listed, words in (
        (replace(counts, reports=counts.reports * 0), positions, "no reports"),
        (counts, positions[:, :, :0], "no candidates"),
        (replace(counts, rate_if_set=counts.rate_if_clear), positions, "say nothing"),
        (counts, positions + 16, "do not fit"),
    ):
        with pytest.raises(InputError, match=words):
            regress(changed, listed)


@pytest.mark.filterwarnings("error")
@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    values=st.integers(1, 40),
    reports=st.sampled_from([1, 7, 1000, 10**9]),
    bits=st.sampled_from([2, 3, 16, 64]),
    hashes=st.integers(1, 3),
    cohorts=st.sampled_from([1, 2, 20]),
    rates=st.sampled_from([(0.0, 1.0), (1e-9, 0.5), (0.25, 0.75), (0.4999, 0.5), (0.75, 0.25)]),
    saturated=st.booleans(),
)
def test_any_counts_give_finite_ordered_results(values, reports, saturated, **options):
    counts, positions, _ = draw(0, zipf(values), reports, **options)
    if saturated:
        counts = replace(counts, ones=np.broadcast_to(counts.reports[:, None], counts.ones.shape))
    shares = regress(counts, positions)
    assert_well_formed(shares)
    assert shares.share.sum() < 1 + 1e-9
