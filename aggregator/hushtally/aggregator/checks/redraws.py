"""What the [budget] refuses to devices that update within a window, and so mix two draws."""

import random
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from functools import partial
from typing import NamedTuple

from hushtally.aggregator.analysis.budget_forecast import YEAR
from hushtally.shared.arithmetic import CERTAIN
from hushtally.shared.budget import Budget, Cost, window_days
from hushtally.shared.costs import cost_of_report, frame_entry, frame_for
from hushtally.shared.metric import Metric
from hushtally.shared.periods import period_start
from hushtally.shared.sampling import FrameLayout, Uniform, sampling_window

_CHARGES = 5000
"""About so many charges are simulated for each day on which devices may update."""
_MOST_DEVICES = 1000


class _SamplingUnit(NamedTuple):
    day: date
    metric: Metric
    layout: FrameLayout | None
    """None if every device answers."""
    points: range


def late_refusals(earlier: Sequence[Metric], current: Sequence[Metric], budget: Budget) -> float:
    """The fraction of the answers drawn in a window's last twelfth that are refused.

    It is estimated, with a fixed seed, for devices that run daily. They update after a quarter,
    a half or three quarters of the window, whichever is worst.
    """
    first, last = window_days(sampling_window(budget), YEAR[0])
    days = [first + timedelta(offset) for offset in range((last - first).days + 1)]
    late = days[-1 - len(days) // 12]
    paid = {metric.fingerprint for metric in earlier if metric.memoize and not metric.retired}
    unpaid = [metric for metric in current if metric.fingerprint not in paid]
    fractions = [0.0]
    for update in {len(days) * quarter // 4 for quarter in (1, 2, 3)} - {0}:
        units = [*_units(earlier, days[:update], True), *_units(unpaid, days[update:], False)]
        fractions.append(_refused_fraction(units, budget, late))
    return max(fractions)


def _units(
    metrics: Sequence[Metric], days: Sequence[date], starts_window: bool
) -> Iterator[_SamplingUnit]:
    for metric in metrics:
        for day in days[: 0 if metric.retired else 1 if metric.memoize else None]:
            is_first = day == days[0] and (starts_window or metric.memoize)
            if not is_first and period_start(metric.period, day) != day:
                continue
            if metric.sample_rate == 1:
                yield _SamplingUnit(day, metric, None, range(CERTAIN))
            else:
                yield _SamplingUnit(
                    day, metric, *frame_for(metric).locate(frame_entry(metric), day)[1:]
                )


def _refused_fraction(units: Sequence[_SamplingUnit], budget: Budget, late: date) -> float:
    certain = [unit for unit in units if not unit.layout]
    by_place = {(unit.layout, unit.points): unit for unit in units if unit.layout}
    strata = {
        (layout, point // CERTAIN, unit.metric.memoize)
        for (layout, points), unit in by_place.items()
        for point in (points[0], points[-1])
    }
    drawn = refused = 0
    for device in range(min(_MOST_DEVICES, 1 + _CHARGES // (1 + len(certain) + len(strata)))):
        answers = certain.copy()
        for layout, stratum, is_panel in strata:
            point = layout.drawn_point(stratum, partial(_draws, device, is_panel))
            if point < layout.length and (unit := by_place.get((layout, layout.unit_at(point)))):
                answers.append(unit)
        spent = Cost()
        for day, metric, *_ in sorted(answers, key=_payment_order):
            with_it = spent.plus(cost_of_report(metric))
            fits = with_it.fits(budget)
            spent = with_it if fits else spent
            drawn += day >= late
            refused += day >= late and not fits
    return refused / max(1, drawn)


def _payment_order(unit: _SamplingUnit) -> tuple[date, int, str]:
    return unit.day, -unit.metric.priority, unit.metric.name


def _draws(device: int, is_panel: bool, stratum: int) -> Uniform:
    """A device's random draws, which are the same under both files, as they are in the client."""
    return random.Random(f"{device} {is_panel} {stratum}").randrange
