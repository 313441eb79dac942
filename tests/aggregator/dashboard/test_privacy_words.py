import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushtally.aggregator.model.result import Result
from hushtally.aggregator.output.dashboard.privacy_words import privacy_badge, privacy_words
from hushtally.client import load_metrics
from hushtally.shared.costs import cost_of_report
from support.metrics import define_metric
from support.results import made_up, result, share_table

TABLE = share_table({})
CHANGING = "When the value changes"


def words_for(**keys):
    return privacy_words(result(TABLE, metric=define_metric("m", **keys)))


def words_without_metric(**guarantee):
    return privacy_words(Result(made_up(TABLE, reports=1, **guarantee)))


def number_in(pattern, text):
    return float(re.search(pattern, text)[1].replace(",", ""))


@given(st.floats(0.001, 20))
def test_stated_bounds_are_close_and_never_too_low(epsilon):
    text = words_without_metric(epsilon=epsilon)["One report"]
    assert 1 <= number_in(r"at most (\S+) times", text) / math.exp(epsilon) <= 1.0101
    assert 1 <= number_in(r"\(epsilon (\S+)\)", text) / epsilon <= 1.0101


@pytest.mark.parametrize(
    "keys",
    [
        {"kind": "string"},
        {"kind": "string", "max_values": 5},
        {"kind": "boolean"},
        {"kind": "category", "values": list("abcdefghijklmnopqrstuvwxyz")},
        {"kind": "discovery", "max_length": 8},
        {"kind": "number", "low": 0, "high": 9},
        {"kind": "number", "low": 0, "high": 9, "mechanism": "laplace"},
        {"kind": "histogram", "edges": [0, 1, 2, 3, 4, 5]},
    ],
)
def test_the_total_is_what_a_device_charges_itself(keys):
    stated = number_in(r"epsilon (\S+) in all", words_for(epsilon=0.1, **keys)[CHANGING])
    assert stated == float(cost_of_report(define_metric("m", epsilon=0.1, **keys)).epsilon)


def test_permanent_noise_comes_with_its_limits():
    words = words_for(kind="string", epsilon=2.0)
    assert re.search(r"at most 54.6 times .* \(epsilon 4\)", words["Many reports of one value"])
    assert "same pattern of repeats" in words[CHANGING]
    assert "epsilon 64 in all, too large" in words[CHANGING]
    assert "its cohort and reused noise." in words["Not hidden"]


def test_the_cap_is_named_only_where_a_device_can_reach_it():
    assert "any further value" in words_for(kind="string", epsilon=1.0)[CHANGING]
    assert "any further value" not in words_for(kind="boolean", epsilon=1.0)[CHANGING]


def test_without_permanent_noise_no_lifetime_bound_is_claimed():
    words = words_for(kind="boolean", epsilon=1.0, memoize=False)
    assert list(words) == ["One report", "Many reports", "Not hidden"]
    assert "epsilon n × 1," in words["Many reports"]
    assert "reused noise" not in words["Not hidden"]


def test_delta_is_stated_and_adds_up():
    estimates = made_up(TABLE, reports=1, epsilon=1.0, delta=1e-6)
    words = privacy_words(Result(estimates))
    assert privacy_badge(estimates) == "ε 1, δ 0.000001 per report"
    assert "0.000001 (delta)" in words["One report"]
    assert "delta n × 0.000001" in words["Many reports"]


def test_googles_clients_are_promised_no_cap_on_values():
    assert "in all" not in words_without_metric(epsilon=1.0, lifetime_epsilon=4.0)[CHANGING]


def test_an_infinite_epsilon_is_no_guarantee():
    assert list(words_without_metric()) == ["No guarantee"]


def test_sending_at_once_is_said_to_show():
    assert "sent at once" in words_for(kind="boolean", epsilon=1.0, send="now")["Not hidden"]
    assert "sent at once" not in words_for(kind="boolean", epsilon=1.0)["Not hidden"]


def test_public_segments_are_named(tmp_path):
    file = tmp_path / "metrics.toml"
    file.write_text('segments.os.values = ["ios"]\nmetrics.m = {kind = "boolean", epsilon = 1.0}')
    words = privacy_words(result(TABLE, metric=load_metrics(file)["m"]))
    assert "sent without noise (os)" in words["Not hidden"]
