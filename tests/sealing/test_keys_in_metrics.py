"""`crowd` and [sealing] in metrics.toml, and reports that nothing links."""

import os
from collections import Counter

import pytest

from hushtally.client import Encoder, load_metrics
from hushtally.shared.errors import MetricsError
from hushtally.shared.sealing import KeyConfig
from support.metrics import define_metric

KEY = KeyConfig(7, bytes(range(32)))
BOOLEAN = '[metrics.m]\nkind = "boolean"\nepsilon = 4\n'


def load(tmp_path, text):
    (tmp_path / "metrics.toml").write_text(text)
    return load_metrics(tmp_path / "metrics.toml")["m"]


def test_the_crowd_is_in_the_fingerprint_and_the_key_is_not(tmp_path):
    def fingerprint(more):
        return load(tmp_path, f"{BOOLEAN}memoize = false\n{more}").fingerprint

    sealing = f'[sealing]\nkey = "{KEY.text}"\ndelta = 1e-8\n'
    assert fingerprint("") == fingerprint(sealing)
    assert fingerprint("crowd = 10\n") == fingerprint(f"crowd = 10\n{sealing}")
    assert len({fingerprint(more) for more in ("", "crowd = 10", "crowd = 11")}) == 3
    assert load(tmp_path, BOOLEAN + sealing).sealing == (KEY, 1e-8)


def test_a_crowd_turns_permanent_noise_off(tmp_path):
    metric = load(tmp_path, BOOLEAN + "crowd = 100")
    assert (metric.crowd, metric.memoize, metric.sealing) == (100, False, (None, 1e-6))


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"epsilon": 1, "memoize": True}, "memoize"),
        ({"epsilon": 1, "lifetime_epsilon": 2}, "lifetime_epsilon"),
        ({"epsilon": 1, "max_values": 3}, "max_values"),
        ({"f": 0.5, "p": 0.25, "q": 0.75}, "must be 0"),
        ({"epsilon": 1, "kind": "vector", "dimensions": 2, "max_norm": 1, "delta": 1e-6}, "delta"),
        *(({"epsilon": 1, "crowd": crowd}, "whole number") for crowd in (1, 0, -5, 2.5, True)),
    ],
)
def test_what_would_void_the_central_bound_is_refused(keys, named):
    with pytest.raises(MetricsError, match=named):
        define_metric("m", **{"kind": "boolean", "crowd": 10} | keys)


@pytest.mark.parametrize("text", ["", "...", KEY.text[:-8], "AAAA" + KEY.text, "ab" * 32])
def test_a_damaged_key_is_refused_without_repeating_it(tmp_path, text):
    with pytest.raises(MetricsError, match="hushtally keygen") as caught:
        load(tmp_path, f'{BOOLEAN}[sealing]\nkey = "{text}"')
    assert len(text) < 8 or text not in str(caught.value)


@pytest.mark.parametrize(
    "keys",
    [
        {"kind": "string"},
        {"kind": "string", "mechanism": "cms"},
        {"kind": "string", "mechanism": "hcms"},
        {"kind": "discovery"},
        {"kind": "number", "low": 0, "high": 1},
        {"kind": "number", "low": 0, "high": 1, "mechanism": "laplace"},
        {"kind": "histogram", "low": 0, "high": 1},
    ],
    ids=lambda keys: keys.get("mechanism", keys["kind"]),
)
def test_one_devices_cohort_is_drawn_for_each_report(keys):
    metric = define_metric("m", epsilon=1, crowd=10, **keys)
    encoder = Encoder(metric, os.urandom(32))
    cohorts = Counter(encoder.encode(0.5).cohort for _ in range(400))
    assert metric.mechanism.cohorts > 1
    assert max(cohorts.values()) < 300


def test_the_rounding_offset_is_drawn_for_each_report():
    metric = define_metric(
        "m", kind="number", mechanism="laplace", low=0, high=1, epsilon=20, crowd=10
    )
    encoder, steps = Encoder(metric, os.urandom(32)), metric.mechanism.steps
    with pytest.MonkeyPatch.context() as patch:
        # Without the noise, a report shows the level that its number was rounded to.
        patch.setattr("hushtally.client.mechanisms.laplace.discrete_laplace", lambda *_: 0)
        levels = {encoder.encode(0.5 / steps).bits for _ in range(100)}
    assert len(levels) == 2
