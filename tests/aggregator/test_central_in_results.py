import json

import pytest

from hushtally.aggregator import decode, load_metrics, tally
from hushtally.aggregator.model.result import Result
from hushtally.aggregator.output.dashboard.privacy_words import privacy_badge, privacy_words
from hushtally.shared.shuffling import Shuffle, central_epsilon
from support.commands import hushtally
from support.devices import event
from support.job import Job

CROWDED = 'period = "month"\ncrowd = 10000\n'
THEME = f'[metrics.theme]\nkind = "category"\nvalues = ["light", "dark"]\nepsilon = 2\n{CROWDED}'


def central(reports):
    return central_epsilon({Shuffle(2, 10_000): reports}, 1e-6)


@pytest.fixture
def job(tmp_path):
    job = Job(tmp_path)
    job.metrics_file.write_text(THEME + event("other", 2, CROWDED))
    job.add(day="2025-03-01")
    return job


def test_decode_states_the_local_epsilon_and_then_the_central_ones(job, tmp_path):
    arguments = ["decode", job.store, "--metrics", job.metrics_file, "--metric", "theme"]
    text = hushtally(*arguments).stdout
    stated = ["Epsilon 2 ", f"epsilon {central(1)} ", "epsilon 48;", f"epsilon {central(24)} "]
    places = [text.index(words) for words in [*stated, "no trust", "collude"]]
    assert places == sorted(places)
    hushtally(*arguments, "--out", tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_text())["yearly_central_epsilon"] == central(24)


def test_the_overview_follows_an_edit_of_another_metric(job):
    for toml, reports in ((THEME + event("other", 2, CROWDED), 24), (THEME, 12)):
        job.metrics_file.write_text(toml)
        job.run()
        (row,) = job.rows("overview")
        assert (row["epsilon"], row["crowd"], row["central_epsilon"]) == (2, 10_000, central(1))
        assert row["yearly_central_epsilon"] == central(reports)


def test_the_dashboard_states_both_with_their_trust(job):
    metric = load_metrics(job.metrics_file)["theme"]
    estimates = decode(tally(job.store, metric))
    assert privacy_badge(estimates).startswith("ε 2 per report, central ε 0.156")
    text = privacy_words(Result(estimates, metric))["After shuffling"]
    assert "local epsilon of 48, and a central epsilon of 0.8" in text
    assert "collude" in text
