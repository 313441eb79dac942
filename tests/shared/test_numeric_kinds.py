import math
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushtally.shared.domain import NONE
from hushtally.shared.errors import MetricsError
from support.metrics import define_metric
from support.numeric import histogram, number, vector

NOT_NUMBERS = [None, math.nan, Decimal("NaN"), Decimal("sNaN"), "12", b"1", True, 1j, [1], object()]
SCALARS = st.one_of(st.floats(), st.integers(), st.decimals(), st.text(), st.booleans(), st.none())
ANYTHING = st.one_of(SCALARS, st.lists(SCALARS, max_size=3), st.tuples(st.floats(), st.floats()))


@pytest.mark.parametrize(
    ("recorded", "normalised"),
    [
        (7, 7.0),
        (Fraction(1, 4), 0.25),
        (Decimal("2.5"), 2.5),
        (np.float32(0.5), 0.5),
        (np.int64(3), 3.0),
        (-1, 0.0),
        (math.inf, 100.0),
        (-math.inf, 0.0),
        pytest.param(10**400, 100.0, id="huge"),
        pytest.param(-(10**400), 0.0, id="hugely negative"),
    ],
)
def test_a_number_is_clamped(recorded, normalised):
    result = number().mechanism.domain.normalize(recorded)
    assert (result, type(result)) == (normalised, float)


@pytest.mark.parametrize("make", [number, histogram, vector])
def test_what_is_not_a_number_is_none(make):
    assert set(map(make().mechanism.domain.normalize, NOT_NUMBERS)) == {NONE}


@pytest.mark.parametrize("make", [number, histogram, vector])
@given(recorded=ANYTHING)
def test_normalising_twice_changes_nothing(make, recorded):
    domain = make().mechanism.domain
    once = domain.normalize(recorded)
    assert domain.normalize(once) == once


def test_a_bucket_holds_its_lower_edge_and_the_ends_hold_the_rest():
    domain = histogram(edges=[0, 10, 20.5, 30]).mechanism.domain
    assert domain.labels == ("< 10", "[10, 20.5)", ">= 20.5", NONE)
    recorded = [-math.inf, 0, 9.99, 10, 20.5, 30, math.inf]
    assert [domain.index[domain.normalize(each)] for each in recorded] == [0, 0, 0, 1, 2, 2, 2]


def test_spaced_edges_are_the_decimals_that_a_person_would_write():
    assert histogram(low=0, high=0.4, buckets=4).mechanism.domain.edges == (0, 0.1, 0.2, 0.3, 0.4)
    log = histogram(low=1, high=1000, buckets=6, scale="log")
    assert log.mechanism.domain.edges == (1, 3.16, 10, 31.6, 100, 316, 1000)
    assert log.fingerprint == histogram(edges=[1, 3.16, 10, 31.6, 100, 316, 1000]).fingerprint


def test_the_apps_decimal_context_changes_no_parameter():
    def fingerprints(epsilon):
        metrics = histogram(low=1, high=777, scale="log"), vector(epsilon=epsilon)
        return [metric.parameters for metric in metrics]

    with localcontext(prec=3, rounding="ROUND_UP"):
        coarse = fingerprints(1.2345)
    assert '"radius":' in coarse[1]
    assert coarse == fingerprints(1.2345)


@pytest.mark.parametrize(
    ("recorded", "normalised"),
    [
        ([1, -2], (1, -2)),
        (np.array([30.0, -40.0]), (3, -4)),
        ((1.2e308, 1.6e308), (3, 4)),
        ({"y": 2, "x": 1}, (1, 2)),
    ],
)
def test_a_long_vector_keeps_its_direction(recorded, normalised):
    domain = vector(dimensions=["x", "y"]).mechanism.domain
    assert domain.normalize(recorded) == pytest.approx(normalised)


@pytest.mark.parametrize(
    "recorded", [[1, 2, 3], [1, math.nan], [math.inf, 0], [1, None], "12", b"12", {1, 2}, {"0": 1}]
)
def test_a_vector_with_any_fault_is_none(recorded):
    assert vector().mechanism.domain.normalize(recorded) == NONE


@pytest.mark.parametrize(
    ("make", "keys", "message"),
    [
        (number, {"high": 0}, "'high' must be above low"),
        (number, {"low": math.nan}, "'low' must be a number"),
        (number, {"high": math.inf}, "'high' must be a number"),
        (number, {"mechanism": "laplce"}, "Did you mean 'laplace'"),
        (number, {"max_values": 2}, "'max_values' must be a whole number from 3"),
        (number, {"default": 101}, "'default' must be one of this metric's values"),
        (histogram, {"edges": [0, 1]}, "a list of 3 to 257 numbers"),
        (histogram, {"edges": [0, 2, 2]}, "above the one before"),
        (histogram, {"edges": [0, 1, "2"]}, "'edges' must be numbers"),
        (histogram, {"edges": [0, 1, math.inf]}, "'edges' must be numbers"),
        (histogram, {"edges": [0, 1, 2], "buckets": 2}, "cannot go with edges"),
        (histogram, {"scale": "log"}, "'low' must be above 0"),
        (histogram, {"buckets": 257}, "from 2 to 256"),
        (histogram, {"low": 1, "high": 1 + 1e-15}, "too many for so narrow a range"),
        (histogram, {"low": 5e-324, "high": 1e-323, "scale": "log"}, "too many"),
        (vector, {"delta": 0}, "'delta' must be a number from 1e-18"),
        (vector, {"memoize": True}, "no permanent noise"),
        (vector, {"lifetime_epsilon": 4}, "no permanent noise"),
        (vector, {"dimensions": ["x", "x"]}, "distinct names"),
        (vector, {"dimensions": 1001}, "from 1 to 1,000"),
        (vector, {"max_norm": 0}, "'max_norm' must be a number"),
    ],
)
def test_impossible_keys_are_named(make, keys, message):
    with pytest.raises(MetricsError, match=message):
        make(**keys)


def test_a_histogram_needs_edges_or_a_range():
    with pytest.raises(MetricsError, match="give low, high and buckets"):
        define_metric("m", kind="histogram", epsilon=1)


def test_a_vector_has_no_permanent_noise():
    metric = vector()
    assert (metric.memoize, metric.delta) == (False, 1e-6)
    assert metric.fingerprint == vector(memoize=False).fingerprint


def test_the_fingerprint_covers_what_changes_a_reports_meaning():
    metrics = [
        *(number(), number(high=101), number(epsilon=2.1), number(mechanism="laplace")),
        *(histogram(), histogram(high=101), histogram(lifetime_epsilon=5)),
        *(vector(), vector(max_norm=6), vector(delta=1e-7), vector(dimensions=["x", "y"])),
    ]
    assert len({metric.fingerprint for metric in metrics}) == len(metrics)
    assert number(low=0.0).fingerprint == number(low=-0.0).fingerprint == number().fingerprint
