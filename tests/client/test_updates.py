"""Apps that are updated or rolled back, and clocks that are put right."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import permutations

import pytest

from hushtally.client import Response
from hushtally.shared.upload import reports_in
from support.devices import CLEAR_CRASHED, CLEAR_THEME, App, event
from support.reference import ROOT

CHANGED = CLEAR_THEME.replace('"a"', '"z", "a"')


@pytest.mark.parametrize(("values", "sent"), [({"theme": "b"}, 1), ({}, 2)])
def test_a_finished_period_is_sent_under_its_own_version(tmp_path, values, sent):
    app = App(tmp_path, CLEAR_THEME + 'default = "c"')
    old = app.metrics["theme"].fingerprint
    app.run(**values)
    app.wait()
    app.declare(CHANGED)
    app.run()
    assert [(each.fingerprint, each.bits[0]) for each in app.sent()] == [(old, sent)]


def test_a_replaced_version_keeps_its_cohort_and_its_cap(tmp_path):
    host = '[metrics.host]\nkind = "string"\nepsilon = 1\nlifetime_epsilon = 1\nmax_values = 2'
    app = App(tmp_path, host)
    for value in (None, "one", "two"):
        app.run(host=value)
        app.wait()
    app.declare(host + "\nbits = 64")
    app.run()
    none, one, two = ((report.cohort, report.bits) for report in app.sent())
    assert two == none != one


@pytest.mark.parametrize("update", [CLEAR_CRASHED, CLEAR_CRASHED + CHANGED + "retired = true"])
def test_a_metric_that_an_update_gave_up_is_not_sent(tmp_path, update):
    app = App(tmp_path, CLEAR_THEME)
    app.run(theme="b")
    app.wait()
    app.declare(update)
    app.run()
    assert app.sent() == []


def test_versions_side_by_side_send_one_report_a_period(tmp_path):
    app = App(tmp_path, CLEAR_THEME)
    for day in range(4):
        for toml in (CLEAR_THEME, CHANGED)[:: 1 if day % 2 else -1]:
            app.declare(toml)
            app.run(theme="b")
        app.wait()
    assert [report.period[-2:] for report in app.sent()] == ["07", "08", "09"]


def test_a_period_that_the_first_release_opened_outlasts_a_later_update(tmp_path):
    app = App(tmp_path, CLEAR_THEME)
    app.run(theme="b")
    for table in ("fallbacks", "running", "dropped", "backlog"):
        app.query(f"DROP TABLE {table}")
    app.run()
    app.wait()
    app.declare(CHANGED)
    app.run()
    assert [report.bits for report in app.sent()] == [b"\x01"]
    assert app.query("PRAGMA user_version") == [(1,)]


@pytest.mark.parametrize("values", [{}, {"theme": "b"}])
def test_a_period_that_lacks_its_fallbacks_is_not_sent_whatever_was_recorded(tmp_path, values):
    """As when one update replaces the first release and changes the metric."""
    app = App(tmp_path, CLEAR_THEME)
    app.run(**values)
    app.query("DROP TABLE fallbacks")
    app.declare(CHANGED)
    for _ in range(2):
        app.wait()
        app.run()
    assert [report.period for report in app.sent()] == ["2030-01-08"]


def collect_by_the_true_date(app):
    accepted = []

    def answer(request):
        (report,) = reports_in(request.body)
        latest = datetime.fromtimestamp(app.now - app.error * 86_400, UTC) + timedelta(days=2)
        if report.period > str(latest.date()):
            return Response(422)
        accepted.append(report)
        return Response(200)

    app.error, app.answer = 0, answer
    return accepted


@pytest.mark.parametrize(("stays_open", "lost"), [(True, 1), (False, 0)])
def test_a_clock_that_was_29_days_ahead_loses_at_most_one_report(tmp_path, stays_open, lost):
    app = App(tmp_path, CLEAR_THEME)
    accepted = collect_by_the_true_date(app)
    client = app.open(strict=False)
    for days in (0, 29, -29, *[1] * 31):
        if not stays_open:
            client.close()
        app.wait(days)
        app.error = days if days == 29 else 0
        client = client if stays_open else app.open(strict=False)
        client.record("theme", "a")
        client.flush()
    assert [report.bits for report in accepted] == [b"\0"] * (31 - lost)
    assert len({report.period for report in app.sent()}) == len(app.sent())


def test_a_client_that_really_was_open_for_weeks_sends_them_all_at_once(tmp_path):
    app = App(tmp_path, CLEAR_THEME)
    collect_by_the_true_date(app)
    client = app.open()
    app.wait(20)
    assert client.flush() == 20


def test_the_golden_running_totals_and_fallbacks_carry_on(tmp_path):
    golden = ROOT / "tests/golden/device_state"
    toml = (golden / "running.toml").read_text()
    app = App(tmp_path, toml)
    app.state_dir.mkdir()
    with closing(sqlite3.connect(app.state_dir / "state.sqlite3")) as database:
        database.executescript((golden / "running-1.sql").read_text())
    app.run(runs=1, plugins=[])
    app.wait()
    app.declare(toml.replace('"light"', '"system", "light"'))
    app.run()
    bits = {report.metric: report.bits[0] for report in app.sent()}
    assert bits == {"runs": 2, "plugins": 1 << 1, "theme": 1}


@pytest.mark.parametrize("keys", ["", "sample_rate = 0.5", 'send = "after_run"'])
@pytest.mark.parametrize("lengths", list(permutations(("day", "week", "month"), 2)), ids="-".join)
def test_an_update_of_the_period_s_length_stops_nothing(tmp_path, lengths, keys):
    """The length is not in the fingerprint, and all three periods begin on this day."""
    app = App(tmp_path, event("other"))
    app.now = datetime(2030, 4, 1, tzinfo=UTC).timestamp()
    for length, days in zip((*lengths, lengths[1]), (9, 25, 0), strict=True):
        app.declare(event("other") + event("m", 1, f'period = "{length}"\n{keys}'))
        app.run(m=True)
        app.wait(days)
    periods = [report.period for report in app.sent("m")]
    assert (len(app.sent("other")), len(set(periods))) == (2, len(periods))


def test_a_rollback_within_a_sampled_period_sends_the_answer_that_was_paid_for(tmp_path):
    old, new = (event("m", epsilon, "sample_rate = 0.999999999") for epsilon in (1, 2))
    app = App(tmp_path, old)
    for toml in (old, new, old):
        app.declare(toml)
        app.run(m=True)
    app.wait()
    with app.open() as client:
        assert client.privacy_spent().epsilon == 2 + 1
    app.declare(new)
    assert [report.fingerprint for report in app.sent()] == [app.metrics["m"].fingerprint]


@pytest.mark.parametrize(("send", "spent"), [("after_period", 2), ("now", 1 + 2)])
def test_a_period_that_a_new_version_takes_over_is_refunded_if_it_was_not_sent(
    tmp_path, send, spent
):
    app = App(tmp_path, event("m"))
    for epsilon in (1, 2):
        app.declare(event("m", epsilon, f'send = "{send}"'))
        app.run(m=True)
    assert app.open().privacy_spent().epsilon == spent
    app.wait()
    app.run()
    assert len(app.sent()) == (2 if send == "now" else 1)


def test_an_update_that_takes_after_run_away_does_not_report_the_period_again(tmp_path):
    app = App(tmp_path, event("m", 1, 'send = "after_run"'))
    app.run()
    app.declare(event("m", 2))
    for _ in range(3):
        app.run()
        app.wait()
    assert [report.period for report in app.sent()] == ["2030-01-07", "2030-01-08"]
