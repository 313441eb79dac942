"""`hushtally-sim plan`."""

from typing import Any

import click

from hushtally.aggregator.checks.costs import costs_document
from hushtally.aggregator.io.output import json_text
from hushtally.shared.metric import Metric
from hushtally.shared.metrics_file import load_metrics
from hushtally.simulations.commands import options
from hushtally.simulations.commands.numbers import CountType, NumberType
from hushtally.simulations.commands.plan_file import file_options, is_for_a_file, plan_file
from hushtally.simulations.definition import Definition
from hushtally.simulations.mechanisms import simulator_class
from hushtally.simulations.planning.document import MetricsDocument
from hushtally.simulations.planning.goal import Goal, Plan, Target, make_plan
from hushtally.simulations.planning.max_items import best_limit
from hushtally.simulations.planning.render import costs_text, plan_document, plan_text
from hushtally.simulations.planning.search import Option, Search
from hushtally.simulations.population_spec import PopulationSpec


@click.command()
@click.option("--devices", type=options.DEVICES, help="How many are active in a period.")
@click.option("--epsilon", type=NumberType(), help="The bound on one report.")
@click.option(
    "--detect", metavar="SHARE", type=NumberType(), help="The share to detect: 0.01 or 1%."
)
@click.option(
    "--error",
    type=NumberType(),
    help="The standard error to reach, in place of --detect. For a whole file, a mean's is a "
    "fraction of its range.",
)
@click.option(
    "--periods",
    type=CountType(1, options.MAX_PERIODS),
    default=1,
    help="Pool this many periods of the same devices.",
)
@click.option("--max-bytes", type=click.IntRange(min=1), help="A limit on a report's noisy bits.")
@file_options
@options.metric_options
@options.population_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
def command(as_json: bool, **given: Any) -> None:
    """Say what can be learned at what epsilon, and with which keys.

    For a whole file, give --metrics and --devices. With --budget, it chooses each metric's
    epsilon, sample_rate and mechanism. With --metrics alone, it says what a year costs a device.

    For one metric, give two of --devices, --epsilon and --detect (or --error) to get the third, or
    all three to check them. Keys from --set or --metrics are kept, and the others are searched.

    \b
    Examples:
      hushtally-sim plan --metrics draft.toml --devices 150k --budget 16 --out metrics.toml
      hushtally-sim plan --devices 200000 --epsilon 2 --candidates 1000
      hushtally-sim plan --kind category --candidates 5 --epsilon 1 --detect 2%
    """
    if (detect := given["detect"]) and detect >= 1:
        raise click.UsageError(f"--detect takes a share below 1. Did you mean {detect:g}%?")
    file = load_metrics(given["metrics_file"]) if given["metrics_file"] else {}
    asked = any(given[name] for name in ("metric_name", "devices", "epsilon", "detect", "error"))
    if is_for_a_file(given):
        text = plan_file(given, file, as_json)
    elif file and not asked:
        metrics = list(file.values())
        text = json_text(costs_document(metrics)) if as_json else costs_text(metrics)
    else:
        definition, population = options.population_from(given, options.definition_from(given))
        plan = _plan_metric(given, definition, population)
        if plan.item_limits and population.population and "max_items" not in definition.keys:
            definition = definition.changed({"max_items": best_limit(plan.item_limits).max_items})
            plan = _plan_metric(given, definition, population)
        metrics = _with_choice(file, given["metrics_file"], plan.choice)
        text = json_text(plan_document(plan, metrics)) if as_json else plan_text(plan, metrics)
    click.echo(text.rstrip())


def _with_choice(file: dict[str, Metric], source: str, choice: Option) -> list[Metric]:
    if not file:
        return [choice.metric]
    changed = {choice.definition.name: choice.definition.keys}
    return list(MetricsDocument.read(source).with_metrics(changed).metrics().values())


def _plan_metric(given: dict[str, Any], definition: Definition, population: PopulationSpec) -> Plan:
    devices, epsilon, target = given["devices"], given["epsilon"], _target(given, definition)
    has_epsilon = epsilon or definition.has_epsilon
    if not devices and not (has_epsilon and target):
        devices = population.devices
    if sum(map(bool, (devices, has_epsilon, target))) < 2:
        raise click.UsageError("Give two of --devices, --epsilon and --detect (or --error).")
    search = Search(definition, population, given["max_bytes"])
    return make_plan(search, Goal(devices, epsilon, target, given["periods"]))


def _target(given: dict[str, Any], definition: Definition) -> Target | None:
    detect, error = given["detect"], given["error"]
    if detect is None:
        return Target("std_error", error) if error else None
    metric = definition.metric()
    if error:
        raise click.UsageError("Give --detect or --error, not both.")
    if simulator_class(metric.mechanism).measure != "share":
        raise click.UsageError(f"A {metric.kind} has no shares: give --error, in its own units.")
    return Target("detectable_share", detect)
