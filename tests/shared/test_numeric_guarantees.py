"""The chance of every report under every value, beside the stated epsilon and delta."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushtally.shared.arithmetic import exact, exp_below, probability_of
from hushtally.shared.domain import NONE
from hushtally.shared.gaussian_calibration import largest_sensitivity
from hushtally.shared.mechanisms.gaussian import SIGMA
from support.numeric import histogram, number, vector
from support.oracles import least_sigma

STAGES = [{}, {"memoize": False}, {"lifetime_epsilon": 20}]


def worst_odds(mechanism, cohort, kept):
    """Over all reports, and all pairs of levels or None, if a cell is kept with this chance."""
    count = mechanism.cell_count(cohort)
    cells = {mechanism.cell(level, cohort) for level in range(mechanism.levels + 1)}
    assert cells <= set(range(count))
    columns = [[kept * (c == sent) + (1 - kept) / count for c in cells] for sent in range(count)]
    return max(max(column) / min(column) for column in columns)


@pytest.mark.parametrize("make", [number, histogram])
@pytest.mark.parametrize("epsilon", [0.01, 0.5, 1, 2, 4, 7])
@pytest.mark.parametrize("stages", STAGES)
def test_no_cell_exceeds_the_stated_odds_and_none_wastes_them(make, epsilon, stages):
    metric = make(epsilon=epsilon, **stages)
    mechanism = metric.mechanism
    for cohort in range(mechanism.cohorts):
        response = mechanism.response(cohort)
        permanent = probability_of(response.permanent_keep)
        odds = worst_odds(mechanism, cohort, permanent * probability_of(response.fresh_keep))
        assert Fraction(999, 1000) < odds / exp_below(exact(epsilon)) <= 1
        if metric.memoize:
            lifetime = exp_below(exact(metric.lifetime_epsilon))
            assert worst_odds(mechanism, cohort, permanent) <= lifetime


def laplace_chances(scale, reach):
    weights = np.exp(-np.abs(np.arange(-reach, reach + 1)) / float(scale))
    return weights / weights.sum()


def worst_loss(chances, steps, reach):
    """Over every shift that a change of value can cause, well inside the enumerated range."""
    middle = len(chances) // 2
    logs = np.log(chances[middle - reach : middle + reach])
    return max(np.abs(logs[shift:] - logs[:-shift]).max() for shift in range(1, steps + 1))


@pytest.mark.parametrize("epsilon", [0.1, 1, 2.5, 6])
@pytest.mark.parametrize("stages", STAGES)
def test_both_stages_of_laplace_noise_add_up_to_epsilon(epsilon, stages):
    metric = number(mechanism="laplace", epsilon=epsilon, **stages)
    mechanism = metric.mechanism
    steps, reach = mechanism.steps, mechanism.reach
    kept = float(probability_of(mechanism.fresh_keep))
    noise = (1 - kept) * laplace_chances(mechanism.scale, 2 * reach)
    noise[2 * reach] += kept
    if metric.memoize:
        assert steps / mechanism.permanent_scale == exact(metric.lifetime_epsilon)
        noise = np.convolve(noise, laplace_chances(mechanism.permanent_scale, 2 * reach))
    assert epsilon * 0.999 < worst_loss(noise, steps, reach) < epsilon + 1e-11


@pytest.mark.parametrize("epsilon", [0.001, 0.5, 1, 4, 10, 20])
@pytest.mark.parametrize("delta", [1e-18, 1e-5, 0.1])
def test_the_vectors_noise_is_just_above_the_least(epsilon, delta):
    mechanism = vector(epsilon=epsilon, delta=delta).mechanism
    sigma = SIGMA / (2 * mechanism.radius)
    # The sensitivity is a whole, even number, which costs up to one step of the radius.
    assert 1 < sigma / least_sigma(epsilon, delta) < 1.0000001 + 1 / mechanism.radius < 1.001


def test_above_epsilon_1_the_textbook_sigma_is_not_used():
    mechanism = vector(epsilon=10, delta=1e-5).mechanism
    assert SIGMA / (2 * mechanism.radius) == pytest.approx(0.4999, abs=5e-5)


@pytest.mark.parametrize(("epsilon", "delta"), [(1, 1e-3), (3, 1e-6), (8, 1e-5)])
def test_the_calibration_holds_for_discrete_noise_in_two_dimensions(epsilon, delta):
    """The same rule at a sigma that is small enough to enumerate, where it is least safe."""
    sigma = 24
    sensitivity = largest_sensitivity(epsilon, delta, sigma - 1)
    points = np.arange(-14 * sigma, 14 * sigma)

    def realised_delta(shift):
        first, second = (
            np.outer(*(np.exp(-((points - each) ** 2) / (2 * sigma**2)) for each in centre))
            for centre in ((0, 0), shift)
        )
        return np.maximum(first - math.exp(epsilon) * second, 0).sum() / first.sum()

    longest = [(x, math.isqrt(sensitivity**2 - x**2)) for x in range(0, sensitivity + 1, 3)]
    assert max(map(realised_delta, longest)) <= delta
    assert realised_delta((math.ceil(1.05 * sensitivity) + 1, 0)) > delta


@pytest.mark.parametrize("sigma", [4, 9])
def test_discrete_noise_is_narrower_continuous_noise_and_then_a_random_rounding(sigma):
    """The step that carries the calibration to any number of dimensions."""
    points, reals = np.arange(-20 * sigma, 20 * sigma), np.arange(-12 * sigma, 12 * sigma, 0.1)

    def chances(gaps, variance):
        weights = np.exp(-(gaps**2) / (2 * variance))
        return weights / weights.sum(axis=-1, keepdims=True)

    rounded = chances(reals, (sigma - 1) ** 2) @ chances(points - reals[:, None], 2 * sigma - 1)
    near = np.abs(points) <= 8 * sigma
    assert rounded[near] == pytest.approx(chances(points, sigma**2)[near], rel=1e-9, abs=0)


@given(
    st.integers(1, 40).flatmap(
        lambda size: st.lists(st.floats(-1e300, 1e300), min_size=size, max_size=size)
    ),
    st.sampled_from([0.001, 2, 20]),
    st.sampled_from([1e-18, 0.1, 3e17]),
)
def test_no_two_vectors_or_none_are_further_apart_than_the_sensitivity(entries, epsilon, max_norm):
    mechanism = vector(dimensions=len(entries), epsilon=epsilon, max_norm=max_norm).mechanism
    value = mechanism.domain.normalize(entries)
    *rounded, presence = mechanism.point(value)
    assert mechanism.domain.normalize(value) == value
    assert sum(entry**2 for entry in rounded) <= mechanism.radius**2
    assert presence**2 + mechanism.radius**2 <= (2 * mechanism.radius) ** 2
    assert not any(mechanism.point(NONE))


@pytest.mark.parametrize("dimensions", [2, 3, 999, 1000])
def test_rounding_every_entry_up_stays_within_the_radius(dimensions):
    mechanism = vector(dimensions=dimensions, epsilon=0.001, delta=1e-18).mechanism
    longest_entry = mechanism.unit / math.sqrt(dimensions) + 0.5
    assert dimensions * longest_entry**2 < mechanism.radius**2
