import gc
from collections import Counter

import pytest

from hushtally.client import ClientError, HushtallyError
from hushtally.client.record_buffer import PendingValue, RecordBuffer
from support.collector import wait_until
from support.devices import CLEAR_CRASHED, CLEAR_THEME, App
from support.metrics import define_metric


def test_a_report_waits_for_the_end_of_its_period(tmp_path):
    app = App(tmp_path, CLEAR_THEME)
    client = app.open()
    client.record("theme", "b")
    assert (client.flush(), client.pending()) == (0, [])
    app.wait()
    (waiting,) = client.pending()
    assert waiting.period == "2030-01-07"
    assert client.flush() == 1
    assert app.sent() == [waiting._replace(parameters="")]
    assert app.sent_values("theme") == ["b"]
    assert (client.flush(), client.pending()) == (0, [])


@pytest.mark.parametrize(("period", "days"), [("week", 7), ("month", 25)])
def test_longer_periods_get_one_report(tmp_path, period, days):
    app = App(tmp_path, f'{CLEAR_THEME}period = "{period}"')
    for _ in range(days):
        app.run(theme="c")
        app.wait()
    assert app.sent() == []
    app.run()
    assert app.sent_values("theme") == ["c"]


@pytest.mark.parametrize(("keep", "kept"), [("first", "a"), ("last", "d")])
def test_keep_holds_within_and_across_runs(tmp_path, keep, kept):
    app = App(tmp_path, f'{CLEAR_THEME}keep = "{keep}"')
    for values in ("ab", "cd"):
        with app.open() as client:
            for value in values:
                client.record("theme", value)
    app.wait()
    app.run()
    assert app.sent_values("theme") == [kept]


def test_any_is_true_once_true_was_recorded(tmp_path):
    app = App(tmp_path, f'{CLEAR_CRASHED}keep = "any"')
    for runs in ([False, True, False], [True, False], [False, False], []):
        app.run()
        for value in runs:
            app.run(crashed=value)
        app.wait()
    client = app.open()
    for value in (False, True, False):
        client.record("crashed", value)
    app.wait()
    app.run()  # The other client is still open: true must not have waited in its memory.
    assert app.sent_values("crashed") == ["true", "true", "false", "false", "true"]


def test_a_sample_is_uniform(tmp_path):
    metric = App(tmp_path, f'{CLEAR_THEME}keep = "sample"').metrics["theme"]
    counts = Counter()
    for _ in range(4000):
        keeper = RecordBuffer()
        for value in "abc":
            keeper.offer(metric, "2030-01-07", value)
        keeper.submit()
        (earlier,) = keeper.take()
        later = PendingValue(metric, "2030-01-07", "d")
        counts[(later if later.replaces(earlier.weight) else earlier).value] += 1
    # Six standard errors: a false alarm under once in a hundred million.
    assert all(abs(counts[value] - 1000) < 165 for value in "abcd")


def test_records_made_during_a_failed_save_join_those_that_are_put_back(tmp_path):
    metric = App(tmp_path, f'{CLEAR_THEME}keep = "last"').metrics["theme"]
    keeper = RecordBuffer()
    keeper.offer(metric, "2030-01-07", "a")
    keeper.submit()
    taken = keeper.take()
    keeper.offer(metric, "2030-01-07", "b")
    keeper.put_back(taken)
    keeper.submit()
    assert [(choice.value, choice.weight) for choice in keeper.take()] == [("b", 2)]


def test_a_sample_counts_the_records_of_every_run(tmp_path):
    app = App(tmp_path, f'{CLEAR_THEME}keep = "sample"')
    for _ in range(2):
        with app.open() as client:
            for _ in range(50):
                client.record("theme", "a")
    assert app.query("SELECT weight FROM kept") == [(100,)]


def test_repeats_are_saved_without_a_flush(tmp_path):
    app = App(tmp_path, f'{CLEAR_THEME}keep = "last"')
    client = app.open()
    client.record("theme", "a")
    client.record("theme", "b")
    wait_until(lambda: app.query("SELECT bits FROM kept") == [(b"\x01",)])
    client.record("theme", "c")
    del client
    gc.collect()
    assert app.query("SELECT bits FROM kept") == [(b"\x02",)]


def test_a_list_that_changes_after_it_was_recorded_counts_as_it_was(tmp_path):
    parts = 'first = { kind = "boolean" }\nsecond = { kind = "boolean" }'
    metric = App(tmp_path, f'[metrics.both]\nkind = "joint"\nepsilon = 1\n{parts}').metrics["both"]
    for pair in ([True, False], [True, None]):
        as_recorded = metric.mechanism.domain.normalize(pair)
        choice = PendingValue(metric, "2030-01-07", pair)
        pair.reverse()
        assert metric.mechanism.domain.normalize(choice.value) == as_recorded


def test_send_now_skips_the_wait_once_a_period(tmp_path):
    app = App(tmp_path, f'{CLEAR_THEME}send = "now"')
    app.run(theme="a")
    assert app.sent_values("theme") == ["a"]
    app.run(theme="b")
    app.wait()
    app.run()
    app.wait()
    app.run()
    assert app.sent_values("theme") == ["a", "(none)"]


def test_days_without_a_run_have_no_report(tmp_path):
    app = App(tmp_path, CLEAR_CRASHED)
    app.run()
    app.wait(3)
    app.run()
    assert [report.period for report in app.sent()] == ["2030-01-07"]


def test_any_value_gives_a_report(tmp_path):
    class Hostile:
        def __eq__(self, other):
            raise RuntimeError

    app = App(tmp_path, CLEAR_THEME + CLEAR_CRASHED)
    for value in (Hostile(), "\ud800", float("nan"), None):
        app.run(theme=value, crashed=value)
        app.wait()
    app.run()
    assert app.sent_values("theme") == ["(none)", "(other)", "(other)", "(none)"]
    assert app.sent_values("crashed") == ["(none)"] * 4


def test_permanent_noise_and_cohort_survive_restarts(tmp_path):
    app = App(tmp_path, '[metrics.host]\nkind = "string"\nepsilon = 1\nlifetime_epsilon = 1')
    for value in ("one", "one", "two", None):
        app.run(host=value)
        app.wait()
    first, again, other = app.sent()
    assert first.bits == again.bits != other.bits
    assert first.cohort == other.cohort


def test_a_retired_metric_is_silent_and_free(tmp_path):
    app = App(tmp_path, f"{CLEAR_THEME}retired = true")
    app.run(theme="a")
    app.wait()
    app.run()
    assert (app.sent(), app.open().privacy_spent().epsilon) == ([], 0)


SEGMENTED = f"""
[segments.platform]
values = ["linux", "mac"]
[segments.version]
pattern = '\\d+\\.\\d+'
{CLEAR_THEME}{CLEAR_CRASHED}segments = []
"""


def test_segments_are_declared_ones_from_the_periods_first_run(tmp_path):
    app = App(tmp_path, SEGMENTED)
    app.open(segments={"platform": "alice-laptop", "version": "1.0"})
    client = app.open(segments={"platform": "linux", "version": "1.1"})
    client.record("theme", "a")
    app.wait()
    client.flush()
    assert app.sent("theme")[0].segments == (("platform", "(other)"), ("version", "1.0"))
    assert app.sent("crashed")[0].segments == ()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"consent": "no"}, "consent"),
        ({"endpoint": "example.org"}, "endpoint"),
        ({"endpoint": "ftp://example.org"}, "endpoint"),
        ({"endpoint": "https://example.org:99999"}, "endpoint"),
        ({"transport": None}, "endpoint"),
        ({"transport": "http"}, "transport"),
        ({"clock": 5}, "clock"),
        ({"flush_every": 0}, "flush_every"),
        ({"segments": {"platfrom": "linux"}}, "Did you mean 'platform'"),
        ({"segments": {"platform": "linux"}}, "version needs text"),
    ],
)
def test_set_up_mistakes_raise_before_anything_is_written(tmp_path, mistake, message):
    app = App(tmp_path, SEGMENTED)
    options = {"segments": {"platform": "linux", "version": "1.0"}, "strict": False}
    with pytest.raises(HushtallyError, match=message):
        app.open(**options | mistake)
    assert not app.state_dir.exists()


def test_a_selection_of_the_metrics_keeps_their_budget(tmp_path):
    app = App(tmp_path, f'{CLEAR_THEME}\n[budget]\nepsilon = 1000\nwindow = "lifetime"')
    app.metrics = {"theme": app.metrics["theme"]}
    spent = app.open().privacy_spent()
    assert spent.remaining == 1000 - spent.epsilon < 1000

    app.metrics["other"] = define_metric("other", kind="boolean", epsilon=1)
    with pytest.raises(HushtallyError, match="differ in their"):
        app.open()


def test_later_mistakes_are_logged_once_and_raised_only_if_strict(tmp_path, caplog):
    app = App(tmp_path, CLEAR_THEME)
    client = app.open(strict=False)
    for name in ("thme", "thme", ["theme"]):
        client.record(name, "a")
    assert client.flush(deadline=float("nan")) == 0
    client.close()
    client.record("theme", "a")
    assert len(caplog.records) == 3
    assert "after close" in client.problem
    assert "theme" not in client.problem
    with pytest.raises(ClientError, match=r"does not declare\. Choose from: theme"):
        app.open().record("thme", "a")
