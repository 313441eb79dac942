"""Every kind and mechanism, from `Client.record` through a real collector to a tally."""

import os
import random
import time
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest

from hushtally.aggregator import tally
from hushtally.client import Encoder, load_metrics
from hushtally.shared.kinds import KINDS
from support.collector import Collector, body_of, stored_rows, wait_until
from support.devices import DAY, App

VECTORS = Path(__file__).parents[2] / "golden" / "vectors"
EPSILON = 8
WORDS = ["a", "b", "c", "d", "é"]
NUMBERS = [100, 0, 25.5, 50, 75]
PAIRS = [(word, True) for word in WORDS]
BAD_VALUES = [float("nan"), -(10**400), "\ud800" * 5000, [[], "x", 3]]
_LISTED = 'kind = "category", values = ["a", "b", "c", "d", "é"]'
_RANGE = "low = 0, high = 100"


class Case(NamedTuple):
    keys: str
    values: list
    outgrows_cap: bool = True
    """Not so where the mechanism never has more responses than `max_values`."""
    all_ones_are_implausible: bool = True


CASES = {
    "rappor": Case('kind = "string"', WORDS),
    "cms": Case('kind = "string", mechanism = "cms", bits = 256, hashes = 16', WORDS),
    "hcms": Case(
        'kind = "string", mechanism = "hcms", bits = 256, hashes = 16', WORDS, True, False
    ),
    "direct": Case(_LISTED, WORDS),
    "unary": Case(f'{_LISTED}, mechanism = "unary"', WORDS),
    "boolean": Case('kind = "boolean"', [True, False, 1, "no", "yes"], False),
    "prefixes": Case('kind = "discovery", max_length = 4', ["too long", *WORDS[1:]]),
    "joint_listed": Case(
        f'kind = "joint", first = {{ {_LISTED} }}, second = {{ kind = "boolean" }}', PAIRS
    ),
    "joint_hashed": Case(
        'kind = "joint", first = { kind = "string" }, second = { kind = "boolean" }', PAIRS
    ),
    "subset": Case('kind = "set", max_items = 2, memoize = true', WORDS),
    "dither": Case(f'kind = "number", {_RANGE}', NUMBERS, False, False),
    "laplace": Case(f'kind = "number", mechanism = "laplace", {_RANGE}', NUMBERS, False),
    "square_wave": Case(f'kind = "histogram", buckets = 8, {_RANGE}', NUMBERS, True, False),
    "gaussian": Case(
        'kind = "vector", dimensions = ["x", "y"], max_norm = 1, delta = 1e-6',
        [[0.5, 0], (30, -40), {"x": 0, "y": 1}, [0, 0], [-1, 0]],
        False,
    ),
}


def declared(case, use):
    """The text of a metrics.toml with one metric, which is named after both."""
    is_vector = case == "gaussian"
    more = {
        "first": 'keep = "first"',
        "last": 'keep = "last"',
        "sample": 'keep = "sample"',
        "capped": "priority = 0" if is_vector else "max_values = 4",
        "budgeted": "memoize = false",
    }[use]
    keys = CASES[case].keys
    if use == "budgeted":
        keys = keys.removesuffix(", memoize = true")
    text = f"[metrics]\n{case}-{use} = {{ {keys}, epsilon = {EPSILON}, {more} }}\n"
    if use == "budgeted":
        # Two reports fit: a vector's by their delta, and the others' by their epsilon.
        epsilon = 100 if is_vector else 2 * EPSILON
        text += f'[budget]\nepsilon = {epsilon}\ndelta = 2e-6\nwindow = "lifetime"'
    return text


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    folder = tmp_path_factory.mktemp("collector")
    files = []
    for case in CASES:
        for use in ("first", "last", "sample", "capped", "budgeted"):
            files.append(folder / f"{case}-{use}.toml")
            files[-1].write_text(declared(case, use), encoding="utf-8")
    with Collector(folder, *files, options=["--drain-every", "1"]) as collector:
        yield collector


@pytest.fixture
def repeatable_noise(monkeypatch):
    """Each report draws the same fresh noise, so its bits show which value it was made from."""
    encode = Encoder.encode

    def seeded(encoder, value):
        with mock.patch.object(os, "urandom", random.Random(0).randbytes):
            return encode(encoder, value)

    monkeypatch.setattr(Encoder, "encode", seeded)


class Device:
    """Records each day's values over the past days, and then uploads."""

    def __init__(self, folder, collector, case, use, days):
        app = App(folder / use, declared(case, use))
        app.now = time.time() - len(days) * DAY
        (self.metric,) = app.metrics.values()
        with app.open(transport=None, endpoint=collector.url) as client:
            for values in days:
                for value in values:
                    client.record(self.metric.name, value)
                app.wait()
            self.sent = client.flush()
            self.spent = client.privacy_spent()
        self._encoder = Encoder(self.metric, app.query("SELECT secret FROM device")[0][0])
        self._store = collector.store

    def stored(self):
        wait_until(lambda: len(stored_rows(self._store, self.metric.name)) >= self.sent)
        rows = sorted(stored_rows(self._store, self.metric.name), key=itemgetter("period"))
        return [(row["cohort"], row["bits"]) for row in rows]

    def reports_of(self, *values):
        return [(report.cohort, report.bits) for report in map(self._encoder.encode, values)]


@pytest.mark.usefixtures("repeatable_noise")
@pytest.mark.parametrize("case", CASES)
def test_each_mechanism_goes_from_record_to_tally(tmp_path, collector, case):
    _, values, outgrows_cap, all_ones_are_implausible = CASES[case]
    a, b, c, *_ = values
    odd_days = [[], [None], [object()], *([value] for value in BAD_VALUES)]
    first, last, sample, capped, budgeted = (
        Device(tmp_path, collector, case, use, days)
        for use, days in {
            "first": [[a, b], *odd_days],
            "last": [[a, c, b]],
            "sample": [[a, b]],
            "capped": [[value] for value in [*values, b]],
            "budgeted": [[a], [b], [c]],
        }.items()
    )
    assert first.stored() == first.reports_of(a, None, None, None, *BAD_VALUES)
    assert last.stored() == last.reports_of(b)
    assert sample.stored() in (sample.reports_of(a), sample.reports_of(b))
    revealed = [a, b, c, None, None] if outgrows_cap else values
    assert capped.stored() == capped.reports_of(*revealed, b)
    if capped.metric.memoize:
        assert 2 <= capped.spent.epsilon / capped.metric.lifetime_epsilon <= 4
    assert budgeted.stored() == budgeted.reports_of(a, b)
    assert budgeted.spent[:2] == (2 * EPSILON, 2e-6 if case == "gaussian" else 0)

    mechanism = first.metric.mechanism
    report = Encoder(first.metric, bytes(32)).encode(a)
    assert collector.post(body_of(report._replace(bits=report.bits + b"\0")))[0] == 400
    assert collector.post(body_of(report._replace(cohort=mechanism.cohorts)))[0] == 400
    if all_ones_are_implausible:
        ones = ((1 << mechanism.bits) - 1).to_bytes(mechanism.width, "little")
        assert collector.post(body_of(report._replace(bits=ones)))[1]["error"] == "implausible"
    assert tally(collector.store, first.metric).reports == 1 + len(odd_days)


def test_the_cases_cover_every_kind_and_mechanism(tmp_path):
    metrics = []
    for case in CASES:
        (tmp_path / case).write_text(declared(case, "first"), encoding="utf-8")
        metrics += load_metrics(tmp_path / case).values()
    assert {metric.kind for metric in metrics} == set(KINDS)
    assert {metric.mechanism.name for metric in metrics} == {
        path.stem for path in VECTORS.glob("*.json")
    }
