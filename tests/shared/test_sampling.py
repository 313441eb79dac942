"""The design behind `sample_rate`: exact probabilities, a bounded cost, no positive correlation."""

import hashlib
import itertools
import json
from collections import Counter
from datetime import date, timedelta
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from hushtally.client import MetricsError, load_metrics
from hushtally.client import sampling as drawing
from hushtally.client.sampling import is_sampled
from hushtally.shared import sampling
from hushtally.shared.budget import Cost, window_days
from hushtally.shared.costs import frame_of
from hushtally.shared.periods import PERIODS, period_start
from hushtally.shared.sampling import FrameEntry, SamplingFrame
from support.devices import event
from support.metrics import define_metric

NEW_YEAR = date(2040, 1, 1)  # A Sunday in a leap year, which overlaps 54 weeks.


def secret(number):
    return hashlib.sha256(str(number).encode()).digest()


def loaded(folder, toml):
    (folder / "metrics.toml").write_text(toml)
    return load_metrics(folder / "metrics.toml")


def sampled(name, rate, epsilon=1.0, period="month"):
    return event(name, epsilon, f'sample_rate = {rate}\nperiod = "{period}"')


def first_days(period, first, last):
    days = (first + timedelta(days=offset) for offset in range((last - first).days + 1))
    return sorted({max(first, period_start(period, day)) for day in days})


def test_the_rate_is_in_the_fingerprint_only_below_one():
    def metric(**keys):
        return define_metric("m", kind="boolean", epsilon=1, **keys)

    assert metric(sample_rate=1).fingerprint == metric().fingerprint
    assert json.loads(metric(sample_rate=0.1).parameters)["sample_threshold"] == 429_496_729
    for wrong in (0, 1.5, -0.1, "10%", True, float("nan")):
        with pytest.raises(MetricsError, match="sample_rate"):
            metric(sample_rate=wrong)


def exact_design(frame, steps):
    """The probability of every sample in a week, by enumerating all draws on a coarse grid."""
    located = [
        (entry, frame.locate(entry, day))
        for entry in sorted(frame.entries)
        for day in first_days(entry.period, date(2040, 1, 30), date(2040, 2, 5))
    ]
    layout, units = located[0][1][1], {unit: entry for entry, (*_, unit) in located}
    strata = range(-(-max(unit.stop for unit in units) // steps))
    bounds = []

    def note_bounds(stratum):
        return lambda bound: bounds.append(bound) or bound - 1

    for stratum in strata:
        layout.drawn_point(stratum, note_bounds)
    outcomes = list(itertools.product(*map(range, bounds)))
    samples = Counter()
    for outcome in outcomes:

        def draws(stratum, outcome=outcome):
            numbers = iter(outcome[2 * stratum :])
            return lambda bound: next(numbers)

        points = [layout.drawn_point(stratum, draws) for stratum in strata]
        samples[tuple(unit for point in points for unit in units if point in unit)] += 1
    return units, {sample: Fraction(count, len(outcomes)) for sample, count in samples.items()}


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.sampled_from(["week", "month"]), *[st.integers(1, n) for n in (4, 3, 2)]),
        min_size=2,
        max_size=5,
    ).filter(lambda rows: sum(row[1] * (1 + (row[0] == "month")) for row in rows) <= 15)
)
def test_small_designs_exactly(rows):
    steps = 5
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sampling, "CERTAIN", steps)
        patch.setattr(drawing, "CERTAIN", steps)
        entries = [
            FrameEntry(f"m{number}", period, threshold, Cost(Fraction(epsilon), Fraction(delta)))
            for number, (period, threshold, epsilon, delta) in enumerate(rows)
        ]
        frame = SamplingFrame(entries, "week")
        units, design = exact_design(frame, steps)
        worst = frame.worst_case().total

    def probability(*wanted):
        return sum(p for sample, p in design.items() if set(wanted) <= set(sample))

    assert all(len(set(sample)) == len(sample) for sample in design)
    for unit, entry in units.items():
        assert probability(unit) == Fraction(entry.threshold, steps)
    for one, other in itertools.combinations(units, 2):
        assert probability(one, other) <= probability(one) * probability(other)
    assert max(sum(units[u].cost.epsilon for u in sample) for sample in design) == worst.epsilon
    assert max(sum(units[u].cost.delta for u in sample) for sample in design) <= worst.delta


@pytest.mark.parametrize("window", ["day", "week", "month", "year"])
def test_the_worst_case_covers_every_calendar(window):
    days = (date(2024, 1, 1) + timedelta(days=n) for n in range(28 * 366))
    spans = {window_days(window, day) for day in days}
    for period in PERIODS:
        metric = define_metric("m", kind="boolean", epsilon=1, memoize=False, period=period)
        most = max(len(first_days(period, *span)) for span in spans)
        assert frame_of([metric], window).worst_case().total.epsilon == most


def test_a_budget_can_be_used_to_the_full(tmp_path):
    toml = "".join(sampled(f"a{n}", 0.016666, 4) for n in range(10))
    toml += "".join(sampled(f"b{n}", 0.016666, 2) for n in range(20))
    metrics = loaded(tmp_path, toml).values()
    assert frame_of(metrics, "year").worst_case().total == (16, 0)
    months = first_days("month", *window_days("year", NEW_YEAR))
    for number in range(20):
        drawn = [m for m in metrics for day in months if is_sampled(m, day, secret(number))]
        assert sum(metric.epsilon for metric in drawn) == 16


def test_permanent_noise_is_drawn_and_paid_for_once(tmp_path):
    toml = '[metrics.{}]\nkind = "boolean"\nepsilon = 1\nsample_rate = 0.5\n'
    metrics = loaded(tmp_path, toml.format("a") + toml.format("b") + event("c", 0.5))
    assert frame_of(metrics.values(), "week").worst_case() == ((6, 0), (3.5, 0))
    for number in range(20):
        days = [NEW_YEAR + timedelta(days=200 * n) for n in range(4)]
        panels = [
            name for name in "ab" for d in days if is_sampled(metrics[name], d, secret(number))
        ]
        assert panels in (["a"] * 4, ["b"] * 4)


def test_keyed_draws_have_the_rate_and_no_weekly_pattern(tmp_path):
    metrics = loaded(tmp_path, sampled("daily", 1 / 7, period="day") + sampled("other", 0.9, 2))
    devices, days = 4000, [date(2040, 3, 5), date(2040, 3, 12), date(2041, 3, 5)]
    draws = [[is_sampled(metrics["daily"], d, secret(n)) for d in days] for n in range(devices)]
    for size in (1, 2):
        for chosen in itertools.combinations(range(3), size):
            count = sum(all(row[index] for index in chosen) for row in draws)
            assert stats.binomtest(count, devices, 7.0**-size).pvalue > 1e-4


def test_the_draw_is_the_pinned_one(tmp_path):
    """Another draw would give devices that update within a window a second set of answers."""
    toml = sampled("a", 0.3, 2) + sampled("b", 0.45, 2) + sampled("c", 0.7, period="week")
    drawn = {
        name: "".join(
            str(int(is_sampled(metric, day, secret(0))))
            for day in first_days(metric.period, *window_days("year", NEW_YEAR))[:12]
        )
        for name, metric in loaded(tmp_path, toml).items()
    }
    assert drawn == {"a": "000001001000", "b": "111001010101", "c": "110111010101"}
