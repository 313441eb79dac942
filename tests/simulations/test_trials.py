import csv
import json
import random
from unittest import mock
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp

from hushtally.aggregator.model.fit import Quantity
from hushtally.shared.domain import NONE
from hushtally.simulations.definition import one_for_each_mechanism
from hushtally.simulations.mechanisms import simulator_for
from hushtally.simulations.population_spec import ValueDistribution
from hushtally.simulations.tallies import draw_tally
from hushtally.simulations.trials.histories import cap_values, draw_histories
from hushtally.simulations.trials.trial import score
from support.commands import hushtally_sim
from support.devices import CLEAR_THEME, App
from support.encoding import SeededEncoder, bit_matrix
from support.metrics import define_metric

CATEGORY = ["--kind", "category", "--seed", 1]


def rows(*arguments):
    return json.loads(hushtally_sim("run", *arguments, "--json").stdout)["rows"]


@pytest.mark.parametrize(
    "keys",
    [
        {"kind": "string", "bits": 4, "hashes": 2, "cohorts": 2, "f": 0.5, "p": 0.2, "q": 0.8},
        {"kind": "category", "values": ["a", "b"], "mechanism": "unary", "epsilon": 2},
        {"kind": "category", "values": ["a", "b"], "epsilon": 2, "lifetime_epsilon": 2.3},
    ],
)
def test_drawn_tallies_are_distributed_as_the_real_encoders(keys):
    """Compares each sum of many small tallies, in which permanent noise is shared by periods."""
    metric, periods, tallies = define_metric("m", **keys), 4, 300
    mechanism, noise, rng = metric.mechanism, random.Random(0), np.random.default_rng(0)

    def real():
        sums = np.zeros((mechanism.cohorts, 4), int)
        for value in "aaab":
            encoder = SeededEncoder(metric, noise.randbytes(32), noise.randbytes)
            reports = [encoder.encode(value) for _ in range(periods)]
            packed = [report.bits for report in reports]
            if mechanism.name == "direct":
                packed = [bytes([1 << bits[0]]) for bits in packed]
            sums[reports[0].cohort] += bit_matrix(packed, 4).sum(axis=0, dtype=int)
        return sums.ravel()

    expected = np.array([real() for _ in range(tallies)])

    def agreement(counts, periods):
        simulator = simulator_for(metric, ["a", "b"])
        drawn = [draw_tally(simulator, np.array(counts), rng, periods) for _ in range(1000)]
        sums = np.array([tally.sums.ravel() for tally in drawn])
        return ks_2samp(expected, sums, method="asymp").pvalue.min()

    assert agreement([3, 1], periods) > 0.001
    assert agreement([12, 4], 1) < 0.001, "reports that share no noise are told apart"


@pytest.mark.parametrize("definition", one_for_each_mechanism(), ids=lambda each: each.name)
def test_every_mechanism_runs_a_billion_devices_whose_values_change(tmp_path, definition):
    small = {"string": {"bits": 64, "hashes": 4}, "discovery": {"max_length": 4}}
    keys = {"epsilon": 4, **small.get(definition.keys["kind"], {})}
    (tmp_path / "m.toml").write_text(definition.changed(keys).toml())
    named = ["--metrics", tmp_path / "m.toml", "--metric", definition.name, "--candidates", 4]
    sizes = ["--devices", "1B", "--periods", 2, "--change", 0.5, "--trials", 1, "--seed", 1]
    with mock.patch("hushtally.simulations.trials.histories._MOST_DRAWN", 10_000):
        (row,) = rows(*named, *sizes)
    assert row["error"] < 0.02
    assert row["capped"] == 0


def test_the_rappor_papers_experiment():
    (row,) = rows("--preset", "rappor-paper", "--trials", 3, "--seed", 1)
    assert (row["devices"], row["report_bytes"]) == (1_000_000, 16)
    assert row["epsilon"] == pytest.approx(1.0743, abs=1e-4)
    assert row["unbiased_error"] == pytest.approx(row["predicted_error"], rel=0.1)
    assert row["error"] < row["unbiased_error"]
    assert row["precision"] > 0.85
    assert row["recall"] > 0.3
    assert row["coverage"] > 0.92


def test_scores_count_false_detections_and_values_with_no_row():
    table = pa.table(
        {
            "share": [0.5, 0.3, 0.0],
            "unbiased_share": [0.5, 0.3, -0.1],
            "low": [0.4, 0.2, 0.0],
            "high": [0.6, 0.4, 0.2],
            "detected": [True, True, False],
        }
    )
    scores = score(table, Quantity.SHARE, np.array([0.5, 0.0, 0.1]), missed=np.array([0.4]))
    assert scores["error"] == pytest.approx(np.sqrt((0.09 + 0.01 + 0.16) / 4))
    assert (scores["precision"], scores["recall"], scores["coverage"]) == (1 / 2, 1 / 3, 2 / 3)


def test_a_seed_gives_the_same_sweep_on_any_number_of_processes():
    sweep = [*CATEGORY, "--epsilon", "1,4", "--mechanism", "direct,unary", "--trials", 2]
    alone = rows(*sweep, "--jobs", 1)
    assert len({row["error"] for row in alone}) == 4
    assert all(row["error_sd"] > 0 for row in alone), "each trial has noise of its own"
    assert rows(*sweep, "--jobs", 2) == alone


def test_permanent_noise_limits_what_more_periods_gain():
    many = [*CATEGORY, "--candidates", 300, "--epsilon", 2, "--trials", 1, "--periods", "1,100"]
    once, kept = (row["unbiased_error"] for row in rows(*many))
    _, fresh = (row["unbiased_error"] for row in rows(*many, "--set", "memoize=false"))
    assert fresh == pytest.approx(once / 10, rel=0.2)
    assert kept > 2.5 * fresh


def test_a_tight_cap_on_values_shows_as_error():
    changing = ["--epsilon", 4, "--devices", 5000, "--periods", 10, "--change", 0.5]
    tight, loose = rows(*CATEGORY, *changing, "--trials", 1, "--sweep", "max_values=2,16")
    assert loose["capped"] == 0
    assert tight["capped"] > 0.3
    assert tight["error"] > 5 * loose["error"]


def test_the_cap_is_the_real_clients(tmp_path):
    app = App(tmp_path, CLEAR_THEME + "max_values = 3")
    history = ["b", None, "b", "d", "a", "d", "e", "b"]
    for value in history:
        app.run(theme=value)
        app.wait()
    app.run()
    labels = app.metrics["theme"].mechanism.domain.labels
    held = np.array([[labels.index(value or NONE) for value in history]])
    sent = cap_values(held, labels.index(NONE), 3)
    assert [labels[index] for index in sent[0]] == app.sent_values("theme")


@given(st.integers(1, 50), st.integers(2, 6), st.floats(0, 1), st.integers(2, 5))
def test_every_device_period_is_sent_once(devices, periods, change, max_values):
    metric = define_metric("m", kind="string", epsilon=1, max_values=max_values)
    distribution = ValueDistribution(list("abcd"), np.full(4, 0.25), 4)
    drawn = draw_histories(metric, distribution, devices, periods, change, np.random.default_rng(0))
    sent = sum(repeats * counts for repeats, counts in drawn.sent_by_repeats.items())
    assert sent.sum() == drawn.held.sum() == devices * periods
    assert sent[drawn.values.index(NONE)] == round(drawn.capped * devices * periods)


def test_a_number_that_wavers_keeps_its_permanent_response():
    metric = define_metric("m", kind="number", low=0, high=1000, epsilon=1)
    distribution = ValueDistribution([300.0, 300.001], np.full(2, 0.5), 2)
    drawn = draw_histories(metric, distribution, 5000, 5, 1, np.random.default_rng(0))
    (counts,) = drawn.sent_by_repeats.values()
    mean = simulator_for(metric, drawn.values).truth(counts)["m"]
    assert mean == pytest.approx(300, abs=25)


def test_tables_and_plots_keep_values_as_text(tmp_path):
    (tmp_path / "people.csv").write_text("value,count\n<script>,6000\n$\\x$,3000\nc,1000\n")
    outs = [tmp_path / f"out.{suffix}" for suffix in ("csv", "png", "svg", "html")]
    people = ["--population", tmp_path / "people.csv", "--epsilon", "1,2", "--trials", 2]
    text = hushtally_sim("run", *CATEGORY, *people, *(f"--out={out}" for out in outs)).stdout
    assert "devices 10,000" in text
    assert "±" in text
    table, png, svg, html = (out.read_bytes() for out in outs)
    assert [row["epsilon"] for row in csv.DictReader(table.decode().splitlines())] == ["1.0", "2.0"]
    assert png.startswith(b"\x89PNG")
    assert ElementTree.fromstring(svg).tag.endswith("svg")
    assert b"Privacy against utility" in svg
    assert b"<table>" in html
    assert b"<script" not in html + svg


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "Give --epsilon"),
        ("--epsilon 1,x", 2, "--epsilon"),
        ("--epsilon 1 --change 0.1", 2, "several --periods"),
        ("--epsilon 1 --out plot.gif", 1, "must end in"),
        ("--epsilon 1 --kind boolean --bits 8", 1, "bits"),
        ("--epsilon 1 --kind boolean --sweep default=true,1", 1, "cannot be compared"),
        ("--epsilon 1,2 --trials 100000", 1, "limit"),
        ("--epsilon 1 --candidates 5 --present 6", 1, "--present"),
    ],
)
def test_bad_requests_are_refused_before_any_work(arguments, status, message):
    assert message in hushtally_sim("run", *arguments.split(), status=status).stderr
