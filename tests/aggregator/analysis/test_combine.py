import math
from functools import cache

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushtally.aggregator import InputError, decode
from hushtally.shared.arithmetic import CERTAIN
from hushtally.simulations.tallies import draw_tally
from support.metrics import define_metric
from support.numeric import histogram, number, simulator_of, vector
from support.text import joint, rows_by_value

VALUES = ["a", "b", "c", None]


def decoded(metric, recorded, counts, seed=0, periods=1):
    rng = np.random.default_rng(seed)
    return decode(draw_tally(simulator_of(metric, recorded), np.array(counts), rng, periods))


cache_decoded = cache(decoded)


def category(**keys):
    return define_metric("m", **{"kind": "category", "values": VALUES[:3], "epsilon": 1} | keys)


@pytest.fixture(scope="module")
def shares():
    return decoded(category(mechanism="direct"), VALUES, [40_000, 20_000, 20_000, 20_000])


def test_one_value_is_its_row(shares):
    row, found = rows_by_value(shares)["a"], shares.combine("a")
    assert (found.value, found.std_error) == pytest.approx(
        (row["unbiased_share"], row["std_error"])
    )
    assert found == shares.combine(["a", " a"]) == shares.combine(pa.array(["a"]))


def test_the_total_of_direct_encoding_has_no_error(shares):
    total = shares.combine([*VALUES, "(other)"])
    assert (total.value, total.std_error) == pytest.approx((1, 0), abs=1e-8)


@pytest.mark.parametrize("periods", [1, 5])
@given(weights=st.lists(st.integers(-3, 3), min_size=5, max_size=5))
def test_direct_encoding_has_the_covariance_of_its_channel(periods, weights):
    metric = category(mechanism="direct", lifetime_epsilon=2)
    recorded, counts = ("a", "b", "c", "unlisted", None), (300_000, 200_000, *[100_000] * 3)
    estimates, weights = cache_decoded(metric, recorded, counts, periods=periods), np.array(weights)
    kept = [metric.mechanism.permanent_keep, metric.mechanism.fresh_keep] / np.float64(CERTAIN)
    permanent, fresh = (keep * np.eye(5) + (1 - keep) / 5 for keep in kept)
    score = weights / kept.prod()
    within = permanent @ (fresh @ score**2 - (fresh @ score) ** 2)
    between = permanent @ (fresh @ score) ** 2 - (permanent @ fresh @ score) ** 2
    labels, rows = metric.mechanism.domain.labels, rows_by_value(estimates)
    held = np.array([rows[label]["unbiased_share"] for label in labels])
    variance = held @ (within / periods + between) / 8e5
    found = estimates.combine(dict(zip(labels, weights, strict=True)))
    assert found.std_error**2 == pytest.approx(variance, rel=1e-6, abs=1e-16)


def test_true_minus_false_is_less_sure_than_independent_rows_would_be():
    metric = define_metric("m", kind="boolean", epsilon=1)
    estimates = decoded(metric, [True, False], [55_000, 45_000])
    rows, lead = rows_by_value(estimates), estimates.combine({True: 1, "false": -1})
    assert lead.std_error > 1.2 * math.hypot(rows["true"]["std_error"], rows["false"]["std_error"])
    assert lead.low < 0.1 < lead.high


def test_half_a_histogram_is_far_surer_than_independent_rows_would_be():
    estimates = decoded(histogram(buckets=32, epsilon=1), np.arange(1, 100, 3.1), [5000] * 32)
    half = estimates.to_arrow()[:16]
    assert estimates.combine(half["value"]).std_error < np.linalg.norm(half["std_error"]) / 3


def test_ratios_and_shares_of_those_with_a_value(shares):
    for found, truth in (
        (shares.combine("a", over="b"), 2),
        (shares.combine("a", over={"b": -1}), -2),
        (shares.combine("a", exclude_none=True), 0.5),
    ):
        assert found.low < truth < found.high < found.low + abs(truth) / 2
    unknown = shares.combine("a", over={"b": 1, "c": -1})
    assert (unknown.low, unknown.high) == (-math.inf, math.inf)


def test_a_row_of_a_cross_table_is_its_margin():
    pairs = [("Safari", "iOS"), ("Chrome", "iOS"), ("Chrome", "Android")]
    estimates = decoded(joint(), pairs, [30_000, 10_000, 60_000])
    margin = next(r for r in estimates.extras["margins"].to_pylist() if r["value"] == "iOS")
    assert estimates.combine("second=iOS").std_error == pytest.approx(margin["std_error"], rel=0.01)
    given_ios = estimates.combine([("Safari", "iOS")], over="second=iOS")
    assert given_ios.low < 0.75 < given_ios.high


def test_a_mean_is_its_row():
    estimates = decoded(number(low=1e9, high=1e9 + 10), [1e9 + 2, None], [8000, 2000])
    (row,), found = estimates.to_arrow().to_pylist(), estimates.combine("m")
    for ours, theirs in (("value", "mean"), ("low", "low"), ("high", "high")):
        assert getattr(found, ours) == pytest.approx(row[theirs], abs=1e-6)
    assert found.std_error == pytest.approx(row["std_error"])
    assert estimates.combine([None]).value == pytest.approx(0.2, abs=0.05)
    with pytest.raises(InputError, match="cannot be combined with a mean"):
        estimates.combine(["m", None])


def test_dimensions_add_and_divide():
    estimates = decoded(vector(dimensions=["x", "y"]), [(1, 3), None], [400_000, 100_000])
    assert estimates.combine(["x", "y"]).value == pytest.approx(4, abs=0.3)
    assert estimates.combine("y", over="x").value == pytest.approx(3, abs=0.4)


@pytest.mark.parametrize(
    ("values", "more", "words"),
    [
        (["aa"], {}, "no estimate for 'aa'. Did you mean 'a'"),
        ([], {}, "at least one"),
        ([["a"]], {}, "not a value"),
        ({"a": math.nan}, {}, "must be a number"),
        ({"a": "1"}, {}, "must be a number"),
        ("a", {"over": {"b": 0}}, "no weight"),
        (["a", None], {"exclude_none": True}, "leaves out"),
    ],
)
def test_mistakes_are_named(shares, values, more, words):
    with pytest.raises(InputError, match=words):
        shares.combine(values, **more)
