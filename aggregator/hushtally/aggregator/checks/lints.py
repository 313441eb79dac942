"""Warnings about a metrics.toml, and its traps: the faults for which `check` exits with 1."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from hushtally.aggregator.analysis.budget_forecast import YEAR, LedgerReplay, RefusedMetric
from hushtally.aggregator.checks.costs import cost_text
from hushtally.aggregator.mechanisms import estimator_for
from hushtally.shared.arithmetic import exact
from hushtally.shared.budget import Budget, Cost
from hushtally.shared.costs import cost_of_report, frame_of
from hushtally.shared.kinds.boolean import FALSE
from hushtally.shared.metric import Metric
from hushtally.shared.permanent_events import PERMANENT_EVENT, is_permanent_event
from hushtally.shared.sampling import sampling_window
from hushtally.shared.yearly_cost import MOST_IN_A_YEAR

TRAP, WARNING = "trap", "warning"

_LIFETIME_YEARS = 10
"""A lifetime budget that lasts this long is no trap."""
_REPLAN = "Raise the [budget], or let `hushtally-sim plan --budget` fit the file to it."


class Lint(NamedTuple):
    severity: str
    code: str
    metrics: list[str]
    message: str


def lint(metrics: Iterable[Metric]) -> list[Lint]:
    live = [metric for metric in metrics if not metric.retired]
    found = list(_permanent_noise(live))
    if live and live[0].budget:
        found += _silenced(live, live[0].budget)
    if any(metric.sealing and not metric.sealing.key for metric in live):
        message = "[sealing] has no key, so a client refuses this file. Run `hushtally keygen`."
        found.append(Lint(WARNING, "no_key", [], message))
    hashed = [metric for metric in live if estimator_for(metric.mechanism).needs_candidates]
    if unlisted := [metric.name for metric in hashed if metric.candidates is None]:
        message = 'Devices can report this, but `hushtally run` fails without candidates = "FILE".'
        found.append(Lint(WARNING, "no_candidates", unlisted, message))
    return found


def _permanent_noise(metrics: Sequence[Metric]) -> Iterator[Lint]:
    if events := [metric.name for metric in metrics if is_permanent_event(metric)]:
        yield Lint(TRAP, "permanent_event", events, PERMANENT_EVENT)
    if changing := [m.name for m in metrics if m.memoize and m.name not in events and varies(m)]:
        message = (
            "This looks like an event or a value that changes often. Permanent noise does not "
            "hide when a value changes, and past max_values a device sends None. Consider "
            "memoize = false."
        )
        yield Lint(WARNING, "changing_value", changing, message)


def varies(metric: Metric) -> bool:
    """Whether its keys suggest that a device's value differs from period to period."""
    is_event = metric.kind == "boolean" and metric.default == FALSE
    return is_event or metric.keep not in ("first", "last")


def _silenced(metrics: Sequence[Metric], budget: Budget) -> Iterator[Lint]:
    allowed = cost_text(Cost(exact(budget.epsilon), exact(budget.delta)))
    too_costly = [metric for metric in metrics if not cost_of_report(metric).fits(budget)]
    for metric in too_costly:
        message = (
            f"It could never be sent, and a client refuses the file: its first report costs "
            f"{cost_text(cost_of_report(metric))}, and the [budget] allows {allowed}."
        )
        yield Lint(TRAP, "never_sent", [metric.name], message)
    metrics = [metric for metric in metrics if metric not in too_costly]
    worst = frame_of(metrics, sampling_window(budget)).worst_case()
    if worst.total.fits(budget):
        if budget.window == "lifetime" and worst.recurring.epsilon:
            yield _lifetime_ends(metrics, budget, worst.once, worst.recurring)
        return
    refused = LedgerReplay(budget).run(metrics, YEAR).refused
    starts_late = budget.window in ("day", "week") and worst.recurring.fits(budget)
    if starts_late and all(max(r.unreported, default=YEAR[0]) < YEAR[31] for r in refused.values()):
        message = (
            f"A new device cannot pay for all permanent noise in its first {budget.window}, so "
            "some of its first reports are missing."
        )
        yield Lint(WARNING, "slow_start", sorted(refused), message)
        return
    window = "first year" if budget.window == "lifetime" else budget.window
    cause = f"A {window} can cost {cost_text(worst.total)}, and the [budget] allows {allowed}."
    names: dict[str, list[str]] = defaultdict(list)
    for metric in sorted(metrics, key=lambda each: each.name):
        if metric.name in refused:
            names[_loss(metric, refused[metric.name])].append(metric.name)
    for loss, silenced in names.items():
        yield Lint(TRAP, "silenced", silenced, loss)
    effect = "Results leave out the devices that it stops."
    yield Lint(TRAP, "over_budget", [], f"{cause} {effect} {_REPLAN}")


def _loss(metric: Metric, refused: RefusedMetric) -> str:
    if not refused.unreported:
        return f"The [budget] silences a device that runs only once in a {metric.period}."
    periods = MOST_IN_A_YEAR[metric.period]
    return (
        f"Silenced by the [budget] in {len(refused.unreported)} of {periods} {metric.period}s, "
        f"first on {refused.first_day.day} {refused.first_day:%B}, for a device that runs every "
        "day from 1 January."
    )


def _lifetime_ends(metrics: Sequence[Metric], budget: Budget, once: Cost, yearly: Cost) -> Lint:
    years = (exact(budget.epsilon) - once.epsilon) / yearly.epsilon
    if yearly.delta:
        years = min(years, exact(budget.delta) / yearly.delta)
    message = (
        f"The lifetime [budget] can run out after {float(years):,.1f} years, and then silences "
        'these for good. With window = "year" it is renewed.'
    )
    recurring = [metric.name for metric in metrics if not metric.memoize]
    return Lint(TRAP if years < _LIFETIME_YEARS else WARNING, "silenced", recurring, message)
