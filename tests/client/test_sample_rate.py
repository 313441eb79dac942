"""Real clients under `sample_rate`. Their secrets are fixed, so no test here is random."""

import hashlib
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.devices import App, event

YEARLY = '[budget]\nepsilon = 16\nwindow = "year"\n'


def questions(names, answers_a_year=4, epsilon=4, period="month", more=""):
    rate = answers_a_year / len(names) / {"month": 12, "week": 54}[period] * 0.99999
    keys = f'sample_rate = {rate}\nperiod = "{period}"\n{more}'
    return "".join(event(name, epsilon, keys) for name in names)


def device(folder, toml, number):
    app = App(folder, event("unsent"))
    app.now = datetime(2029, 1, 1, tzinfo=UTC).timestamp()
    app.run()
    secret = hashlib.sha256(str(number).encode()).digest()
    checksum = hashlib.sha256(secret).hexdigest()
    app.query(f"UPDATE device SET secret = x'{secret.hex()}', checksum = x'{checksum}'")
    app.declare(toml)
    return app


def run_on(app, month, day=1, year=2030, **values):
    """Gives the metrics that the budget refused."""
    app.now = datetime(year, month, day, 12, tzinfo=UTC).timestamp()
    with app.open() as client:
        for name, value in values.items():
            client.record(name, value)
        return client.status().over_budget


def answers(app):
    return sorted((report.period, report.metric) for report in app.sent() if report.period < "2031")


def test_the_answers_do_not_depend_on_runs_records_or_the_selection_of_metrics(tmp_path):
    toml = YEARLY + questions("abc", 2) + questions("xy", 4, epsilon=2)
    often, seldom, selective = (device(tmp_path / name, toml, 1) for name in "osp")
    selective.metrics = {name: selective.metrics[name] for name in "bx"}
    for month in range(1, 13):
        for day in (1, 2, 28):
            assert not run_on(often, month, day, a=True, x=False)
        run_on(seldom, month, 17)
        run_on(selective, month, 9)
    with often.open() as client:
        assert client.privacy_spent().remaining == 0
    for app in (often, seldom, selective):
        run_on(app, 1, year=2031)
    assert len(answers(often)) == 6
    assert answers(seldom) == answers(often)
    assert answers(selective) == [each for each in answers(often) if each[1] in "bx"] != []


@pytest.mark.parametrize("number", range(3))
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (questions("abc", 3), questions("abc", 3) + questions("d", 1)),
        (questions("abc"), questions("abcd")),
    ],
    ids=["added", "planned again"],
)
def test_an_update_midway_refuses_no_answer(tmp_path, number, before, after):
    app = device(tmp_path, YEARLY + before, number)
    for month in range(1, 13):
        assert not run_on(app, month)
        with app.open() as client:
            spent = 16 - client.privacy_spent().remaining
        if spent == 8:  # In a month that was drawn, and is not yet sent.
            app.declare(YEARLY + after)
            assert not run_on(app, month, 20)
    run_on(app, 1, year=2031)
    assert len(answers(app)) in (3, 4)  # A longer frame may move a point into the past.


def test_a_period_gets_one_draw_though_updates_move_the_frame(tmp_path):
    own = event("m", 1, 'sample_rate = 0.2\nperiod = "month"')
    for number in range(4):
        steady = device(tmp_path / f"steady{number}", own, number)
        updated = device(tmp_path / f"updated{number}", own, number)
        run_on(steady, 3)
        for day in range(1, 9):
            run_on(updated, 3, day)
            updated.declare(own + event("other", 2, f"sample_rate = 0.0{day}7"))
        for app in (steady, updated):
            run_on(app, 4)
        assert len(updated.sent("m")) == len(steady.sent("m"))


def test_with_permanent_noise_a_device_is_in_the_sample_for_good_or_never(tmp_path):
    own = '[metrics.m]\nkind = "boolean"\nepsilon = 1\nsample_rate = 0.5\nsend = "after_run"\n'
    other = '[metrics.a]\nkind = "boolean"\nepsilon = 2\nsample_rate = 0.5\n'
    seen = set()
    for number in range(4):
        app = device(tmp_path / str(number), own, number)
        for year in range(2030, 2034):
            run_on(app, 5, year=year)
            app.declare(other + own)  # This would give m just the other half of the devices.
        with app.open() as client:
            seen.add((len(app.sent("m")), client.privacy_spent().by_metric.get("m", 0)))
    assert seen == {(0, 0), (4, 6)}


FILES = [
    questions("abc", 24),
    questions("abcd", 40),
    questions("ab", 20, epsilon=3, more='send = "after_run"'),
    questions("abc", 100, period="week"),
]


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from(FILES), st.integers(-9, 25)), min_size=8, max_size=14))
def test_no_updates_or_clocks_send_more_than_was_charged_or_the_budget(tmp_path_factory, steps):
    app = device(tmp_path_factory.mktemp("device"), FILES[0], 0)
    app.now = datetime(2030, 6, 1, tzinfo=UTC).timestamp()
    epsilons = {}
    for toml, days in steps:
        app.declare(YEARLY.replace("16", "30").replace("year", "lifetime") + toml)
        epsilons |= {metric.fingerprint: metric.epsilon for metric in app.metrics.values()}
        app.wait(days)
        app.run()
        with app.open() as client:
            charged = client.privacy_spent().epsilon - 1  # Less that of making the device.
        assert sum(epsilons[report.fingerprint] for report in app.sent()) <= charged <= 29
