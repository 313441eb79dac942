from dataclasses import replace
from datetime import date, timedelta

from hypothesis import given
from hypothesis import strategies as st

from hushtally.aggregator.model.fit import Quantity
from hushtally.aggregator.model.result import Change
from hushtally.aggregator.model.tables import EstimateTable
from hushtally.aggregator.output.dashboard.history import MOST_GROUPS, MOST_PERIODS, histories_of
from hushtally.aggregator.output.dashboard.tables import table_data, within_noise
from support.results import HOMEPAGE, result, share_table, written

SMALL = share_table({"news": 0.5})
LONG = share_table({f"v{rank}": 0.1 / rank for rank in range(1, 3001)})


def day(number):
    return (date(2026, 1, 1) + timedelta(number)).isoformat()


def values_of(history, excerpt):
    return history.data(excerpt)["table"]["columns"]["value"]


@given(st.permutations(range(4)))
def test_in_any_order_only_the_newest_total_stays_whole(order):
    results = [
        result(LONG, day(1)),
        result(LONG, day(0)),
        result(LONG, day(1), segments={"os": "ios"}),
        result(LONG, day(4), span="week"),
    ]
    [history] = histories_of(results[index] for index in order)
    headline = history.result
    assert (headline.span, headline.period, headline.segments) == ("day", day(1), {})
    assert len(values_of(history, history.headline)) == 3000
    assert [len(values_of(history, other)) for other in history.others] == [1000] * 3
    assert [history.data(other)["rowCount"] for other in history.others] == [3000] * 3


def test_a_metric_that_went_from_days_to_weeks_opens_at_its_newest_week():
    weekly = replace(HOMEPAGE, period="week")
    [history] = histories_of(
        [result(SMALL, day(1)), result(SMALL, day(4), metric=weekly, span="week")]
    )
    assert history.headline.span == "week"


def test_old_periods_and_small_groups_are_left_out_and_counted():
    totals = [result(SMALL, day(number)) for number in range(MOST_PERIODS + 3)]
    groups = [
        result(SMALL, day(10), segments={"build": str(size)}, facts={"reports": size})
        for size in range(1, MOST_GROUPS + 3)
    ]
    [history] = histories_of(totals + groups)
    assert history.left_out == 5
    assert min(other.period for other in history.others) == day(3)
    assert min(other.reports for other in history.others) == 3


def test_rows_that_changed_or_lead_today_survive_the_cut():
    past = [result(LONG, day(n), changes=[Change("v2999", -0.1, 0.01)]) for n in range(100)]
    [history] = histories_of([*past, result(share_table({"v900": 0.5}), day(100))])
    values = values_of(history, history.others[0])
    assert len(values) < 500
    assert values[-2:] == ["v900", "v2999"]


def test_a_detected_share_whose_interval_reaches_zero_is_noise():
    table = share_table({"a": 0.5, "b": 0.005, "c": 0.5}, detected=[True, True, False])
    assert within_noise(EstimateTable(Quantity.SHARE, table)).tolist() == [False, True, True]


@given(st.floats(0, 1), st.floats(1e-8, 0.5))
def test_rounding_is_small_beside_the_interval_and_outward(share, margin):
    table = EstimateTable(Quantity.SHARE, share_table({"a": share}, margin))
    columns = table_data(table)["columns"]
    assert abs(columns["estimate"][0] - share) <= margin / 90
    assert columns["low"][0] <= max(share - margin, 0) + margin * 1e-6
    assert columns["high"][0] >= share + margin - margin * 1e-6


def test_the_same_results_give_the_same_bytes(tmp_path):
    first, second = (written(tmp_path / name, [result(SMALL)]) for name in "ab")
    assert first.read_bytes() == second.read_bytes()
