"""A plan in words, and as a document for scripts."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from hushtally.aggregator.checks.costs import cost_sentences, cost_text, costs_document
from hushtally.aggregator.checks.render import COST_TITLE, section
from hushtally.aggregator.io.output import terminal_text
from hushtally.aggregator.mechanisms import estimator_for
from hushtally.shared.central_guarantee import CENTRAL_TRUST
from hushtally.shared.costs import value_limit
from hushtally.shared.metric import Metric
from hushtally.shared.yearly_cost import metric_cost, most_charges
from hushtally.simulations.definition import toml_value
from hushtally.simulations.planning.detection import POWER
from hushtally.simulations.planning.goal import HIGHEST_EPSILON, Plan
from hushtally.simulations.planning.max_items import COMMON_ITEMS, best_limit
from hushtally.simulations.planning.privacy import belief_after, shuffled
from hushtally.simulations.planning.search import DEFAULTS_NEAR_ENOUGH, NEAR_ENOUGH, Option, Scale
from hushtally.simulations.population_spec import MAX_DEVICES
from hushtally.simulations.sampling import expected_reports
from hushtally.simulations.set_populations import MEAN_MADE_UP_SIZE

_WEAK_EPSILON = 5
_LOW_PRIOR = 0.01


def plan_text(plan: Plan, metrics: Sequence[Metric]) -> str:
    if not plan.reached:
        return section(*_out_of_reach(plan))
    return "\n\n".join(
        [
            section(*_answer(plan)),
            _options_table(plan),
            *([_item_limits_table(plan)] if plan.item_limits else []),
            f"For metrics.toml:\n\n{_block(plan.choice)}",
            section("What the epsilons mean:", *_beliefs(plan.choice.metric)),
            costs_text(metrics),
            section("With more trust:", *_comparisons(plan)),
        ]
    )


def _block(choice: Option) -> str:
    lines = [choice.definition.toml()]
    if estimator_for(choice.metric.mechanism).needs_candidates and not choice.metric.candidates:
        lines.append('# candidates = "values.txt"  # the values to look for, for hushtally run')
    return "\n".join(lines)


def costs_text(metrics: Sequence[Metric]) -> str:
    live = [metric for metric in metrics if not metric.retired]
    lines = [*map(_cost_line, live), *cost_sentences(live)]
    if any(metric.memoize for metric in live):
        lines += [
            "Permanent noise is charged in full with the first report, and never again. Past "
            "max_values distinct values, None among them, a device sends None.",
            "That bound compares histories with the same pattern of repeats. Someone who can link "
            "a device's reports sees when its value changes, and for a rare event that is the "
            "value. Only memoize = false protects a whole history, at epsilon each period.",
        ]
    return section(COST_TITLE, *lines)


def plan_document(plan: Plan, metrics: Sequence[Metric]) -> dict[str, Any]:
    metric = plan.choice.metric
    after_shuffling = shuffled(metric, expected_reports(metric, plan.scale.devices))
    return {
        "reached": plan.reached,
        "kind": metric.kind,
        "candidates": plan.candidates,
        "detectable_values": plan.found and plan.found._asdict(),
        "target": plan.target and {plan.target.figure: plan.target.value},
        **_option_document(plan.scale, plan.choice),
        "lifetime_epsilon": metric.lifetime_epsilon,
        "delta": metric.delta,
        "toml": plan.choice.definition.toml() + "\n" if plan.reached else None,
        "runners_up": [_option_document(plan.scale, each) for each in plan.runners_up],
        "remedies": [_option_document(*remedy) for remedy in plan.remedies],
        "max_items": [each.document() for each in plan.item_limits],
        "curator_error": plan.choice.curator_error,
        "shuffled": after_shuffling and after_shuffling._asdict(),
        **costs_document(metrics),
    }


def _option_document(scale: Scale, option: Option) -> dict[str, Any]:
    return {
        "devices": scale.devices,
        "epsilon": option.metric.epsilon,
        "periods": scale.periods,
        "mechanism": option.definition.mechanism,
        "setting": option.setting,
        "report_bytes": option.report_bytes,
        "std_error": option.std_error,
        "detectable_share": option.detectable_share,
    }


def _answer(plan: Plan) -> Iterator[str]:
    choice = plan.choice
    error = _error(choice, choice.std_error)
    if choice.detectable_share is None:
        yield f"{_scale(plan.scale, choice)} give a mean with a standard error of {error}."
        yield f"A 95% confidence interval is about ±{_error(choice, 1.96 * choice.std_error)}."
    else:
        yield f"{_scale(plan.scale, choice)} detect a share of {percent(choice.detectable_share)}."
        yield (
            f"Among {plan.candidates:,} values, one that common is detected {POWER:.0%} of the "
            f"time or more. Each unbiased share has a standard error of about {error}."
        )
        if plan.found and plan.item_limits:
            yield f"In this population, {plan.found.values:,} of them are that common."
        elif plan.found:
            yield (
                f"In this population, {plan.found.values:,} of them are that common, and "
                f"{percent(plan.found.share)} of the devices hold one of those."
            )
    if choice.metric.sample_rate < 1:
        yield (
            f"At a sample_rate of {choice.metric.sample_rate:g}, about "
            f"{expected_reports(choice.metric, plan.scale.devices):,} of them answer in a period. "
            "The standard error includes sampling error."
        )
    if choice.metric.epsilon > _WEAK_EPSILON:
        yield f"An epsilon above {_WEAK_EPSILON} protects little. Prefer more devices."


def _out_of_reach(plan: Plan) -> Iterator[str]:
    choice = plan.choice
    figure = plan.target.figure if plan.target else "std_error"
    wanted = _accuracy(choice, figure, plan.target.value if plan.target else math.nan)
    best = _accuracy(choice, figure, getattr(choice, figure))
    yield f"Out of reach: {_scale(plan.scale, choice)} cannot {wanted}."
    detects_nothing = figure == "detectable_share" and getattr(choice, figure) > 1
    yield "They detect nothing at all." if detects_nothing else f"At best they {best}."
    for scale, option in plan.remedies:
        yield f"It would be reached by {_scale(scale, option)}."
    if not plan.remedies:
        yield (
            f"No one change reaches it, up to {MAX_DEVICES:,} devices, epsilon "
            f"{HIGHEST_EPSILON:g} or a year of days. Ask for less, or change several."
        )


def _options_table(plan: Plan) -> str:
    options = [plan.choice, *plan.runners_up]
    columns = {
        "": ["choice", *["runner-up"] * len(plan.runners_up)],
        "mechanism": [each.definition.mechanism for each in options],
        "keys": [_keys(each) for each in options],
        "bytes": [each.report_bytes for each in options],
        "std_error": [_error(each, each.std_error) for each in options],
    }
    if plan.choice.detectable_share is not None:
        columns["detects"] = [percent(each.detectable_share or 0) for each in options]
    rule = (
        f"The defaults win within {DEFAULTS_NEAR_ENOUGH - 1:.0%} of the least error, or else the "
        f"smallest reports within {NEAR_ENOUGH - 1:.0%}."
    )
    return terminal_text(pa.table(columns)) + (f"\n{rule}" if plan.runners_up else "")


def _item_limits_table(plan: Plan) -> str:
    limits, best = plan.item_limits, best_limit(plan.item_limits)
    columns = {
        "": ["least error" if each is best else "" for each in limits],
        "max_items": [each.max_items for each in limits],
        "sets cut": [percent(each.sets_cut) for each in limits],
        "std_error": [percent(each.std_error) for each in limits],
        "lost to cuts": [percent(each.bias) for each in limits],
        "total error": [percent(each.total_error) for each in limits],
    }
    notes = [f"These are for the {COMMON_ITEMS} commonest items. A cut lowers their shares."]
    if plan.found is None:
        notes.append(
            f"The sets are made up, with about {MEAN_MADE_UP_SIZE} items each: give your own with "
            "--population FILE, and max_items is chosen for them."
        )
    return f"{terminal_text(pa.table(columns))}\n{section(*notes)}"


def _keys(option: Option) -> str:
    keys = [f"{key}={toml_value(value)}" for key, value in option.setting.items()]
    return " ".join(key for key in keys if not key.startswith("mechanism=")) or "defaults"


def _beliefs(metric: Metric) -> Iterator[str]:
    def moves(epsilon: float) -> str:
        ratio = math.ceil(10 * math.exp(epsilon)) / 10
        return (
            f"has a likelihood ratio of at most {ratio:,.1f} between any two values. That moves "
            f"a belief of 50% to {_belief(0.5, epsilon)}, and one of "
            f"{_LOW_PRIOR:.0%} to {_belief(_LOW_PRIOR, epsilon)}."
        )

    yield f"One report (epsilon {metric.epsilon:g}) {moves(metric.epsilon)}"
    if metric.delta:
        yield f"Each probability may exceed that bound by delta = {metric.delta:g}."
    if metric.memoize:
        lifetime = metric.lifetime_epsilon
        yield f"A lifetime of reports of one value (epsilon {lifetime:g}) {moves(lifetime)}"
    else:
        yield "There is no permanent noise: each report can move it as far again, without end."


def _comparisons(plan: Plan) -> Iterator[str]:
    choice = plan.choice
    if choice.curator_error is not None:
        yield (
            f"A trusted curator would have a standard error of "
            f"{_error(choice, choice.curator_error)} in one period, at the same epsilon. It would "
            "hold every true value, and must never leak or misuse one."
        )
    metric = choice.metric
    reports = expected_reports(metric, plan.scale.devices)
    after = shuffled(metric, reports)
    if after is None:
        reason = "has a delta" if metric.delta else "has too few devices for its epsilon"
        yield f"The bound for shuffled reports does not apply: this metric {reason}."
        return
    yield (
        f"Shuffled in a crowd of {metric.crowd or reports:,}, one period's reports have a central "
        f"epsilon of {after.epsilon:g} with delta {after.delta:g}. {CENTRAL_TRUST}"
    )
    if not metric.crowd:
        yield "That is hypothetical while this metric has no crowd: see --shuffled."
    elif metric.crowd > reports:
        yield f"But {reports:,} reports cannot fill that crowd, so they would all be dropped."


def _cost_line(metric: Metric) -> str:
    paid = f"{most_charges(metric):,} reports at epsilon {metric.epsilon:g}"
    if metric.memoize:
        paid = f"{value_limit(metric):,} values at lifetime epsilon {metric.lifetime_epsilon:g}"
    return f"{metric.name}: {cost_text(metric_cost(metric))}, for {paid}."


def _scale(scale: Scale, option: Option) -> str:
    periods = f" over {scale.periods:,} periods" if scale.periods > 1 else ""
    return f"{scale.devices:,} devices at epsilon {option.metric.epsilon:g}{periods}"


def _accuracy(option: Option, figure: str, value: float) -> str:
    if figure == "detectable_share":
        return f"detect a share of {percent(value)}"
    return f"give a standard error of {_error(option, value)}"


def _error(option: Option, error: float) -> str:
    return digits(error) if option.detectable_share is None else percent(error)


def percent(share: float) -> str:
    return f"{digits(100 * share)}%"


def digits(number: float) -> str:
    return f"{float(f'{number:.3g}'):,.10g}"


def _belief(belief: float, epsilon: float) -> str:
    points = math.ceil(1000 * belief_after(belief, epsilon)) / 10
    return "over 99.9%" if points >= 100 else f"{points:g}%"
