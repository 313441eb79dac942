"""Warnings and traps for devices that update from an earlier metrics.toml."""

from collections.abc import Iterator, Sequence

from hushtally.aggregator.analysis.budget_forecast import YEAR, LedgerReplay
from hushtally.aggregator.checks.lints import TRAP, WARNING, Lint
from hushtally.aggregator.checks.redraws import late_refusals
from hushtally.shared.budget import Budget, window_days
from hushtally.shared.costs import frame_of, is_refundable
from hushtally.shared.metric import Metric
from hushtally.shared.periods import PERIODS, periods_between
from hushtally.shared.sampling import sampling_window

_NOTABLE_REFUSALS, _TRAP_REFUSALS = 0.01, 0.1
_FIRST_RELEASE_KEEPS = ("first", "last", "sample", "any")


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
