"""Calibration, checked against privacy losses worked out here from the probabilities themselves."""

import itertools
import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from hushtally.aggregator.central import noise_for
from hushtally.aggregator.central.noise import Sensitivity, calibrate
from hushtally.aggregator.central.privacy import declare
from hushtally.aggregator.central.queries.exponential import choose
from hushtally.aggregator.central.queries.ranks import rank_penalties
from support.oracles import dp_accounting_results

POINTS = np.arange(-150, 151)


def gaussian(variance, centre=0):
    weights = np.exp(-((POINTS - centre) ** 2) / (2 * float(variance)))
    return weights / weights.sum()


def delta_of(variance, shifts, epsilon):
    moved, still = np.ones(1), np.ones(1)
    for shift in shifts:
        moved = np.outer(moved, gaussian(variance, shift))
        still = np.outer(still, gaussian(variance))
    return np.maximum(moved - math.exp(epsilon) * still, 0).sum()


@pytest.mark.parametrize(("epsilon", "delta"), [(1, 1e-5), (3, 1e-6), (10, 1e-5), (0.7, 1e-2)])
@pytest.mark.parametrize(("groups", "shift"), [(1, 1), (2, 1), (1, 3), (2, 2)])
def test_gaussian_noise_just_meets_delta_at_the_worst_shift(epsilon, delta, groups, shift):
    noise, _ = calibrate(declare(epsilon, delta, None), Sensitivity(groups, shift))
    shifts = itertools.combinations_with_replacement(range(shift + 1), groups)
    worst = max(delta_of(noise.variance, each, epsilon) for each in shifts)
    assert 0.99 * delta < worst <= delta


@pytest.mark.parametrize("epsilon", [1, 10])
def test_a_shift_that_is_spread_over_bins_is_covered(epsilon):
    noise, _ = calibrate(declare(epsilon, 1e-5, None), Sensitivity(1, 3, spread=True))
    assert all(delta_of(noise.variance, each, epsilon) <= 1e-5 for each in [(3,), (2, 1)])


def test_the_continuous_sigma_would_not_do_for_discrete_noise():
    sigma = noise_for("gaussian", epsilon=1, delta=1e-5).noise_multiplier
    assert delta_of(sigma**2, [1], 1) > 1e-5


def test_the_textbook_formula_is_not_used_above_epsilon_one():
    continuous = noise_for("gaussian", epsilon=10, delta=1e-5).noise_multiplier
    assert continuous == pytest.approx(0.4999, abs=1e-4)
    noise, _ = calibrate(declare(10, 1e-5, None), Sensitivity(1, 1))
    assert math.sqrt(noise.variance) == pytest.approx(0.4999, abs=2e-3)


def test_wide_noise_has_the_reference_sigma():
    for row in dp_accounting_results()["sigmas"]:
        noise, _ = calibrate(declare(row["epsilon"], row["delta"], None), Sensitivity(1, 10**6))
        assert noise.std / 10**6 == pytest.approx(row["sigma"], rel=1e-4)


@pytest.mark.parametrize("allowance", [(1, None, None), (2, 1e-5, None), (None, None, 0.3)])
def test_the_rho_that_is_charged_bounds_every_divergence(allowance):
    noise, cost = calibrate(declare(*allowance), Sensitivity(groups=3, shift=2))

    def logs(centre):
        gaps = np.abs(POINTS - centre)
        is_laplace = hasattr(noise, "scale")
        raw = -gaps / float(noise.scale) if is_laplace else -(gaps**2) / float(2 * noise.variance)
        return raw - np.logaddexp.reduce(raw)

    for order in (1.1, 2, 8):
        divergence = np.logaddexp.reduce(order * logs(2) + (1 - order) * logs(0)) / (order - 1)
        assert 0.3 * order * cost.rho < 3 * divergence <= order * cost.rho * (1 + 1e-9)


def test_laplace_noise_is_scaled_to_all_that_one_person_touches():
    noise, cost = calibrate(declare(0.3, None, None), Sensitivity(groups=3, shift=2))
    assert (noise.scale, cost.epsilon, cost.delta) == (20, Fraction(3, 10), 0)


@pytest.mark.parametrize("allowance", [(0.2, None, None), (4, None, None), (None, None, 0.01)])
def test_the_half_width_is_the_least_that_holds_95_percent(allowance):
    noise, _ = calibrate(declare(*allowance), Sensitivity(1, 1))
    probabilities = (
        np.exp(-np.abs(POINTS) * allowance[0]) if allowance[0] else gaussian(noise.variance)
    )
    probabilities /= probabilities.sum()
    width = noise.half_width
    assert (
        probabilities[abs(POINTS) < width].sum() < 0.95 <= probabilities[abs(POINTS) <= width].sum()
    )
    assert noise.std == pytest.approx(math.sqrt(probabilities @ POINTS**2))


def test_the_exponential_mechanism_has_its_chances_and_not_those_a_tenth_off(seeded):
    penalties, draws = np.array([7, 5, 6, 9, 12, 5, 10]), 12_000
    seen = Counter(choose(penalties, Fraction(2, 3)) for _ in range(draws))

    def fit(rate):
        weights = np.exp(-rate * penalties)
        return chisquare([seen[i] for i in range(7)], draws * weights / weights.sum()).pvalue

    assert fit(2 / 3) > 1e-3
    assert fit(1.1 * 2 / 3) < 1e-6


@given(
    st.lists(st.integers(0, 9), max_size=20),
    st.integers(0, 9),
    st.fractions(Fraction(1, 10), 1, max_denominator=10),
    st.integers(-30, 30),
)
def test_one_row_moves_a_rank_penalty_within_its_sensitivity(codes, extra, quantile, shift):
    without, with_row = (
        rank_penalties(np.array(rows, np.int64), 10, quantile, shift)
        for rows in (codes, [*codes, extra])
    )
    assert without.min() == 0
    assert np.abs(with_row - without).max() <= max(quantile, 1 - quantile) * quantile.denominator
