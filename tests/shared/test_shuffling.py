import json
import math
from functools import reduce
from itertools import combinations_with_replacement

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from hushtally.shared.shuffling import Shuffle, central_epsilon
from support.reference import reference


def one(local_epsilon, crowd, delta, times=1):
    return central_epsilon({Shuffle(local_epsilon, crowd): times}, delta)


def exact_delta(first, second, epsilon):
    """Of the worst event, in the worse direction."""
    pairs = [(first, second), (second, first)]
    return max(np.maximum(p - math.exp(epsilon) * q, 0).sum() for p, q in pairs)


def with_report(counts, row):
    """The distribution of a batch's counts after one more report. The last count is implied."""
    grown = np.pad(counts, (0, 1))
    return row[-1] * grown + sum(p * np.roll(grown, 1, axis) for axis, p in enumerate(row[:-1]))


def batches(first, second, others):
    """All that a shuffled batch shows, under each of one device's two values."""
    counts = reduce(with_report, others, np.ones((1,) * (len(first) - 1)))
    return [with_report(counts, row).ravel() for row in (first, second)]


def randomized_response(size, epsilon):
    return (1 + np.eye(size) * math.expm1(epsilon)) / (math.exp(epsilon) + size - 1)


def clones_pair(local_epsilon, crowd):
    """The two distributions to which the paper reduces any shuffled reports, in full."""
    truthful = 1 / (1 + math.exp(-local_epsilon))
    clones, heads = np.arange(crowd)[:, None], np.arange(crowd + 1)
    weights = binom.pmf(clones, crowd - 1, math.exp(-local_epsilon))
    moved, stayed = (weights * binom.pmf(heads - shift, clones, 0.5) for shift in (1, 0))
    held = heads <= clones + 1
    return [(p * moved + (1 - p) * stayed)[held] for p in (truthful, 1 - truthful)]


def test_the_reference_values_are_met_from_above():
    cases = json.loads(reference("bench/shuffle_reference.json").read_text())
    for case in cases["single"]:
        ratio = one(case["local_epsilon"], case["crowd"], case["delta"]) / case["clones"]
        assert 1 <= ratio <= 1.02, case
    for case in cases["composed"]:
        epsilon = one(case["local_epsilon"], case["crowd"], case["delta"], case["reports"])
        assert 0.998 <= epsilon / case["central_epsilon"] <= 1.02, case


@pytest.mark.parametrize("delta", [1e-3, 1e-6, 1e-12])
@pytest.mark.parametrize(("local", "crowd"), [(0.1, 400), (1, 500), (2, 600), (3, 40), (1, 1)])
def test_one_shuffle_is_just_above_the_papers_exact_sum(local, crowd, delta):
    pair, epsilon = clones_pair(local, crowd), one(local, crowd, delta)
    assert exact_delta(*pair, epsilon) <= delta < exact_delta(*pair, epsilon / 1.02)


def test_unlike_shuffles_compose_to_just_above_their_exact_product():
    reports = {Shuffle(0.5, 12): 2, Shuffle(1.5, 20): 1}
    pairs = [clones_pair(*shuffle) for shuffle, times in reports.items() for _ in range(times)]
    product = [reduce(np.multiply.outer, world).ravel() for world in zip(*pairs, strict=True)]
    for delta in (0.05, 1e-3):
        epsilon = central_epsilon(reports, delta)
        assert exact_delta(*product, epsilon) <= delta < exact_delta(*product, epsilon / 1.02)


@pytest.mark.parametrize("seed", range(4))
def test_no_event_in_any_small_crowd_is_beyond_the_bound(seed):
    """Every choice of the other devices' values, under randomized response and random channels."""
    channel = randomized_response(3, 0.7)
    if seed:
        channel = np.random.default_rng(seed).dirichlet([8, 8, 8], size=3)
    local = math.log((channel.max(axis=0) / channel.min(axis=0)).max())
    for others in combinations_with_replacement(channel, 11):
        pair = batches(channel[0], channel[1], others)
        for delta in (0.03, 1e-3, 1e-5):
            assert exact_delta(*pair, one(local, 12, delta)) <= delta


@pytest.mark.parametrize(("size", "crowd", "local"), [(2, 500, 2), (3, 120, 1.5), (20, 50, 1)])
def test_no_event_in_a_crowd_that_holds_one_value_is_beyond_the_bound(size, crowd, local):
    channel = randomized_response(size, local)
    if size > 4:  # The values that nobody holds are all alike, so only their total matters.
        channel = np.column_stack([channel[:, :3], channel[:, 3:].sum(axis=1)])
    epsilon = one(local, crowd, 1e-4)
    assert epsilon < 0.7 * local
    for row in channel[:3]:
        pair = batches(channel[0], channel[1], [row] * (crowd - 1))
        assert exact_delta(*pair, epsilon) <= 1e-4
    assert exact_delta(*pair, epsilon / 8) > 1e-4, "the enumeration can find a false bound"


def test_no_event_in_three_periods_is_beyond_the_bound():
    channel = randomized_response(2, 1)
    pair = batches(channel[0], channel[1], [channel[0]] * 79)
    periods = [reduce(np.multiply.outer, [world] * 3).ravel() for world in pair]
    assert exact_delta(*periods, one(1, 80, 1e-4, times=3)) <= 1e-4
    assert exact_delta(*periods, one(1, 80, 1e-4)) > 1e-4, "one period's bound does not cover three"


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.floats(0.001, 20), st.integers(1, 10**7), st.integers(1, 400), st.floats(1e-15, 1e-3))
def test_more_reports_and_smaller_crowds_cost_more_but_never_beyond_the_local_sum(
    local, crowd, times, delta
):
    epsilon = one(local, crowd, delta, times)
    assert 0 <= one(local, 2 * crowd, delta, times) <= 1.01 * epsilon
    assert epsilon <= one(local, crowd, delta, 2 * times) <= 2 * times * local * (1 + 1e-12)


def test_without_delta_or_reports_nothing_is_gained():
    assert one(0.1, 10**6, 0, times=3) == 0.3
    assert central_epsilon({}, 1e-6) == 0
