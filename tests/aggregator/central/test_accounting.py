import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.stats import binom

from hushtally.aggregator.central import Steps, account, noise_for
from hushtally.aggregator.central.accounting.accountant import METHODS
from hushtally.aggregator.central.accounting.privacy_loss import MECHANISMS
from hushtally.aggregator.central.accounting.renyi import (
    ORDERS,
    divergences,
    rho_within,
    zcdp_epsilon,
)
from hushtally.shared.errors import InputError
from support.oracles import dp_accounting_results


def true_epsilon(one, other, delta):
    def excess(epsilon):
        pairs = ((one, other), (other, one))
        return max(np.maximum(p - math.exp(epsilon) * q, 0).sum() for p, q in pairs) - delta

    return brentq(excess, 0, 100)


def sampled_pair(mechanism, scale, rate):
    """The logarithms of the probabilities of a noisy count, with a sampled person and without."""
    points = np.arange(-40, 41)
    with_person, without = (
        -np.abs(gaps) / scale if mechanism == "discrete-laplace" else -((gaps / scale) ** 2) / 2
        for gaps in (points - 1, points)
    )
    total = np.logaddexp.reduce(without)
    mixed = np.logaddexp(math.log(rate) + with_person, math.log1p(-rate) + without)
    return mixed - total, without - total


@pytest.mark.parametrize("row", dp_accounting_results()["plans"])
def test_plans_cost_what_dp_accounting_says(row):
    plan = [
        Steps(kind, m, count=count, sampling_rate=rate) for kind, m, count, rate in row["steps"]
    ]
    found = {name: account(*plan, delta=row["delta"], method=name) for name in METHODS}
    assert min(found.values()) >= 0.995 * row["pld_epsilon"]
    assert found["tight"] <= 1.02 * row["pld_epsilon"]
    assert row["rdp_epsilon"] is None or found["renyi"] <= 1.01 * row["rdp_epsilon"]


def test_a_thousand_queries_at_a_tenth():
    steps = Steps("discrete-laplace", 10, count=1000)
    assert account(steps, delta=1e-6, method="basic") == pytest.approx(100)
    probabilities = binom.pmf(np.arange(1001), 1000, 1 / (1 + math.exp(-0.1)))
    exact = true_epsilon(probabilities, probabilities[::-1], 1e-6)
    assert exact == pytest.approx(19.34, abs=0.01)
    assert exact <= account(steps, delta=1e-6) <= 1.001 * exact
    assert exact < account(steps, delta=1e-6, method="advanced") < 22
    assert account(Steps("laplace", 10, count=1000), delta=1e-6) == pytest.approx(18.95, abs=0.01)


@pytest.mark.parametrize("rate", [0.05, 0.6])
def test_a_mixed_sampled_plan_is_never_priced_below_its_true_loss(rate):
    kinds = [("discrete-gaussian", 1.3), ("discrete-laplace", 0.8)]
    gaussian, laplace = (sampled_pair(*kind, rate) for kind in kinds)
    outputs = (
        np.exp(g[:, None, None] + g[:, None] + p) for g, p in zip(gaussian, laplace, strict=True)
    )
    exact = true_epsilon(*outputs, 1e-4)
    plan = [Steps(*kinds[0], count=2, sampling_rate=rate), Steps(*kinds[1], sampling_rate=rate)]
    assert all(account(*plan, delta=1e-4, method=name) >= exact for name in METHODS)
    assert account(*plan, delta=1e-4) <= 1.002 * exact


@pytest.mark.parametrize("mechanism", ["discrete-gaussian", "discrete-laplace"])
@pytest.mark.parametrize("rate", [0.01, 0.5, 0.99])
def test_sampled_divergences_bound_both_directions(mechanism, rate):
    pair = sampled_pair(mechanism, 1.1, rate)
    bounds = divergences([Steps(mechanism, 1.1, sampling_rate=rate)])
    for order, bound in zip(ORDERS[ORDERS < 20], bounds, strict=False):
        for p, q in (pair, pair[::-1]):
            assert np.logaddexp.reduce(order * p + (1 - order) * q) / (order - 1) <= bound + 1e-10


@settings(max_examples=15)
@given(
    st.sampled_from(list(MECHANISMS)),
    st.sampled_from([1e-3, 0.3, 1, 50, 1e4, 1e9]),
    st.sampled_from([1, 7, 2000]),
    st.sampled_from([1e-9, 1e-3, 0.5, 1]),
    st.sampled_from([1e-20, 1e-6, 0.5]),
)
def test_epsilon_is_a_number_and_never_negative(mechanism, multiplier, count, rate, delta):
    steps = Steps(mechanism, multiplier, count=count, sampling_rate=rate)
    assert all(0 <= account(steps, delta=delta, method=name) < math.inf for name in METHODS)


def test_extreme_settings_that_broke_other_accountants():
    steps = Steps("gaussian", 50, sampling_rate=0.001)
    assert all(0 <= account(steps, delta=0.5, method=name) < 0.01 for name in METHODS)
    assert ORDERS.min() > 1
    for multiplier in (0, -1, math.nan):
        with pytest.raises(InputError, match="noise multiplier"):
            Steps("gaussian", multiplier)
    with pytest.raises(InputError, match="delta"):
        account(steps, delta=0)


@pytest.mark.parametrize("method", METHODS)
def test_the_noise_for_a_target_meets_it_and_a_little_less_does_not(method):
    plan = {"count": 50, "sampling_rate": 0.1}
    steps = noise_for("gaussian", epsilon=2, delta=1e-5, method=method, **plan)
    less = Steps("gaussian", 0.999 * steps.noise_multiplier, **plan)
    assert account(steps, delta=1e-5, method=method) <= 2 < account(less, delta=1e-5, method=method)


def test_zcdp_converts_both_ways_and_covers_the_gaussian():
    rho = rho_within(1, 1e-6)
    assert 0.999 < zcdp_epsilon(rho, 1e-6) <= 1
    assert 0.9 < account(Steps("gaussian", 1 / math.sqrt(2 * rho)), delta=1e-6) < 1
