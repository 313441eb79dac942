"""The chances that are really sampled never exceed the stated epsilons."""

import itertools
import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushtally.shared.arithmetic import CERTAIN
from support.guarantees import epsilons, loss, stated, through, worst_odds
from support.metrics import define_metric


@pytest.mark.parametrize(
    "keys",
    [
        {"hashes": 1, "epsilon": 0.25},
        {"hashes": 1, "epsilon": 2, "lifetime_epsilon": 2},
        {"hashes": 2, "epsilon": 3},
        {"hashes": 2, "f": 0.5, "p": 0.5, "q": 0.75},
        {"hashes": 2, "f": 0.3, "p": 0.1, "q": 0.7},
    ],
)
def test_no_output_of_a_small_filter_exceeds_the_stated_odds(keys):
    metric = define_metric("m", kind="string", bits=4, cohorts=1, **keys)
    mechanism = metric.mechanism
    filters = {mechanism.true_bits(f"value {n}", 0) for n in range(300)}
    assert len(filters) == sum(math.comb(4, n + 1) for n in range(keys["hashes"]))
    permanent = [through({bloom: 1}, mechanism.noise.permanent, 4) for bloom in filters]
    sent = [through(each, mechanism.noise.fresh, 4) for each in permanent]
    for distributions, epsilon in ((sent, metric.epsilon), (permanent, metric.lifetime_epsilon)):
        assert 0 <= stated(epsilon) - loss(worst_odds(distributions)) < 2e-6


def test_many_reports_of_one_value_stay_within_the_lifetime_epsilon():
    metric = define_metric("m", kind="string", bits=2, cohorts=1, epsilon=1, lifetime_epsilon=1.5)
    noise = metric.mechanism.noise
    fresh = [through({kept: 1}, noise.fresh, 2) for kept in range(4)]

    def histories(bloom):
        permanent = through({bloom: 1}, noise.permanent, 2)
        return {
            history: sum(
                weight * math.prod(fresh[kept][sent] for sent in history)
                for kept, weight in permanent.items()
            )
            for history in itertools.product(range(4), repeat=4)
        }

    assert 1.4 < loss(worst_odds([histories(0b01), histories(0b10)])) <= stated(1.5)


@given(epsilons, st.integers(1, 8), st.sampled_from([None, 1, 1.001, 2]))
def test_bit_noise_is_rounded_toward_privacy(epsilon, hashes, lifetime_factor):
    keys = (
        {"lifetime_epsilon": epsilon * lifetime_factor} if lifetime_factor else {"memoize": False}
    )
    metric = define_metric("m", kind="string", epsilon=epsilon, hashes=hashes, **keys)
    noise = metric.mechanism.noise

    def realised(if_clear, if_set):
        assert 0 < if_clear < if_set < 1
        return loss((if_set * (1 - if_clear) / (if_clear * (1 - if_set))) ** hashes)

    assert stated(epsilon) * 99 / 100 < realised(noise.rate(0), noise.rate(1)) <= stated(epsilon)
    if lifetime_factor:
        kept = [noise.permanent.after(Fraction(bit)) for bit in (0, 1)]
        assert realised(*kept) <= stated(metric.lifetime_epsilon)


@given(epsilons, st.integers(1, 300), st.booleans())
def test_direct_response_is_rounded_toward_privacy(epsilon, size, memoize):
    values = list(map(str, range(size)))
    metric = define_metric(
        "m", kind="category", values=values, epsilon=epsilon, memoize=memoize, mechanism="direct"
    )
    mechanism = metric.mechanism
    assert mechanism.rate(1) + (size + 1) * mechanism.rate(0) == 1
    realised = loss(mechanism.rate(1) / mechanism.rate(0))
    assert stated(epsilon) * 95 / 100 < realised <= stated(epsilon)
    if memoize:
        keep = Fraction(mechanism.permanent_keep, CERTAIN)
        assert loss(1 + (size + 2) * keep / (1 - keep)) <= stated(metric.lifetime_epsilon)


def test_only_reports_that_no_honest_device_sends_are_implausible():
    mechanism = define_metric("m", kind="string", bits=128, hashes=1, epsilon=2).mechanism
    plausible = [n for n in range(129) if mechanism.is_plausible((1 << n) - 1)]
    assert plausible == list(range(42))
