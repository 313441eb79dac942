"""Warnings about a metrics.toml, and its traps: the faults for which `check` exits with 1."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from hushtally.aggregator.analysis.budget_forecast import YEAR, LedgerReplay, RefusedMetric
from hushtally.aggregator.checks.costs import cost_text
from hushtally.aggregator.checks.redraws import late_refusals
from hushtally.aggregator.mechanisms import estimator_for
from hushtally.shared.arithmetic import exact
from hushtally.shared.budget import Budget, Cost, window_days
from hushtally.shared.costs import cost_of_report, frame_of, is_refundable
from hushtally.shared.kinds.boolean import FALSE
from hushtally.shared.metric import Metric
from hushtally.shared.periods import PERIODS, periods_between
from hushtally.shared.permanent_events import PERMANENT_EVENT, is_permanent_event
from hushtally.shared.sampling import sampling_window
from hushtally.shared.yearly_cost import MOST_IN_A_YEAR

TRAP, WARNING = "trap", "warning"

_LIFETIME_YEARS = 10
"""A lifetime budget that lasts this long is no trap."""
_NOTABLE_REFUSALS, _TRAP_REFUSALS = 0.01, 0.1
_FIRST_RELEASE_KEEPS = ("first", "last", "sample", "any")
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


def lint_update(earlier: Sequence[Metric], current: Sequence[Metric]) -> list[Lint]:
    return [*_refused_after_update(earlier, current), *_split_crowds(earlier, current)]


def _split_crowds(earlier: Sequence[Metric], current: Sequence[Metric]) -> Iterator[Lint]:
    """The collector can tell versions and keys apart, so a shuffler never mixes them."""
    shipped = {metric.name: metric for metric in earlier if metric.crowd and not metric.retired}
    pairs = [(shipped[m.name], m) for m in current if m.name in shipped and not m.retired]
    effect = (
        "Until devices have updated, the old and the new must each fill a crowd in every segment, "
        "or the shuffler drops their reports. That can lose most of a period."
    )
    if any(_key(old) not in (None, _key(new)) for old, new in pairs):
        yield Lint(WARNING, "update_splits_crowd", [], f"The key is new. {effect}")
    if changed := [new.name for old, new in pairs if new.fingerprint != old.fingerprint]:
        yield Lint(WARNING, "update_splits_crowd", changed, f"The version is new. {effect}")


def _key(metric: Metric) -> object:
    return metric.sealing and metric.sealing.key


def _refused_after_update(earlier: Sequence[Metric], current: Sequence[Metric]) -> list[Lint]:
    """What the budget refuses only to devices that have paid under the earlier file."""
    budget = current[0].budget
    if budget is None:
        return []
    fits = frame_of(current, sampling_window(budget)).worst_case().total.fits(budget)
    anyway = {} if fits else LedgerReplay(budget).run(current, YEAR).refused
    drawn = {each.name for each in current if each.sample_rate < 1 and not each.memoize}
    updates = {0, _costliest_update(earlier, current, budget), len(YEAR) - 1}

    def silenced_by_update(is_refunded: bool) -> list[str]:
        names: set[str] = set()
        for update in updates:
            replay = LedgerReplay(budget).run(earlier, YEAR[: update + 1])
            is_overspent = not replay.spent(YEAR[update]).fits(budget)
            replay.refused.clear()
            if not is_refunded:
                replay.forget_refunds()
            refused = replay.run(current, YEAR[update:]).refused.keys() - anyway.keys()
            names |= refused if is_overspent else refused - drawn
        return sorted(names)

    until = "for good" if budget.window == "lifetime" else f"until the {budget.window} ends"
    if silenced := silenced_by_update(is_refunded=True):
        message = (
            "Devices that update have paid for the earlier file, so the [budget] can silence these "
            f"{until}. Raise it by what they have paid, or keep the earlier definitions."
        )
        return [Lint(TRAP, "update_silenced", silenced, message)]
    found = []
    kept = {metric.fingerprint for metric in current}
    has_refund = any(is_refundable(each) and each.fingerprint not in kept for each in earlier)
    may_lose_refund = has_refund and all(map(_suits_first_release, earlier))
    if may_lose_refund and (silenced := silenced_by_update(is_refunded=False)):
        message = (
            "These fit only because the period that a new version takes over is refunded. One that "
            "the library's first release opened is not, and the [budget] can then silence these "
            f"{until}. Upgrade the library a period before this edit, or raise the [budget]."
        )
        found.append(Lint(WARNING, "update_silenced", silenced, message))
    if drawn and _draws(earlier) != _draws(current):
        late = late_refusals(earlier, current, budget) if fits else 0
        found.append(_redrawn(late, budget, until))
    return found


def _costliest_update(earlier: Sequence[Metric], current: Sequence[Metric], budget: Budget) -> int:
    """The day of YEAR on which an update makes its window cost the most.

    If the edit moves epsilon between lengths of period, that is at neither end of the window.
    """

    def cost_of_period(metrics: Sequence[Metric], period: str) -> float:
        recurring = (m for m in metrics if m.period == period and not (m.memoize or m.retired))
        return sum(metric.epsilon * metric.sample_rate for metric in recurring)

    costs = [(p, cost_of_period(earlier, p), cost_of_period(current, p)) for p in PERIODS]

    def cost_of_window(update: int) -> float:
        day = YEAR[update]
        first, last = window_days(sampling_window(budget), day)
        return sum(
            before * periods_between(period, first, day)
            + after * (periods_between(period, day, last) + 1)
            for period, before, after in costs
        )

    return max(range(len(YEAR)), key=cost_of_window)


def _suits_first_release(metric: Metric) -> bool:
    """False if it has a key that the first release refuses."""
    is_later = metric.sealing or metric.sample_rate < 1 or metric.send == "after_run"
    return not is_later and metric.keep in _FIRST_RELEASE_KEEPS


def _redrawn(refused: float, budget: Budget, until: str) -> Lint:
    message = "The edit changes which periods a device is drawn for. "
    if refused < _NOTABLE_REFUSALS:
        message += f"One that has answered already may be refused an answer {until}. "
    else:
        window = sampling_window(budget)
        message += (
            f"If devices update within a {window}, about {refused:.0%} of its last answers are "
            "refused, so counts of active devices are too low and frequent users are left out. "
            f"Ship it as a {window} begins, keep the earlier epsilons, or raise the [budget]. "
        )
        if budget.window == "year":
            message += (
                "To keep them, add metrics to the earlier file, in periods that it samples, and "
                "run `hushtally-sim plan` on it with the same --budget and without --from-scratch. "
            )
    message += "No device spends more than the [budget]."
    return Lint(TRAP if refused >= _TRAP_REFUSALS else WARNING, "update_redrawn", [], message)


def _draws(metrics: Sequence[Metric]) -> set[tuple[str, str]]:
    return {(m.fingerprint, m.period) for m in metrics if m.sample_rate < 1 and not m.retired}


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
