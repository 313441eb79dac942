"""`hushtally-sim plan` for a whole file."""

import os
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from typing import Any

import click

from hushtally.aggregator.commands.group import together
from hushtally.aggregator.io.locations import locate
from hushtally.aggregator.io.output import json_text, refuse_to_replace, write_text
from hushtally.shared.budget import MAX_BUDGET
from hushtally.shared.errors import InputError
from hushtally.shared.guarantee import MAX_EPSILON, MIN_EPSILON
from hushtally.shared.messages import shown, suggest
from hushtally.shared.metric import Metric
from hushtally.simulations.commands import options
from hushtally.simulations.commands.numbers import NumberType
from hushtally.simulations.definition import TRIAL_EPSILON
from hushtally.simulations.planning.document import MetricsDocument
from hushtally.simulations.planning.file_report import FileReport
from hushtally.simulations.planning.reach import FileTarget
from hushtally.simulations.planning.whole_file import DEFAULT_MAX_EPSILON, FileGoal, FilePlanner
from hushtally.simulations.population_spec import PopulationSpec

_WEIGHT = NumberType(0.001, 1000)
_NEED_BUDGET = {
    "shuffled": "--shuffled",
    "out": "--out",
    "weights": "--weight",
    "pinned": "--pin",
    "max_epsilon": "--max-epsilon",
    "from_scratch": "--from-scratch",
}
_FOR_ONE_METRIC = {
    "metric_name": "--metric",
    "kind": "--kind",
    "assignments": "--set",
    "candidates": "--candidates",
    "present": "--present",
    "shape": "--shape",
    "population": "--population",
    "columns": "--column",
}

file_options = together(
    click.option(
        "--budget",
        metavar="EPSILON",
        type=NumberType(MIN_EPSILON, MAX_BUDGET),
        help="What all metrics may cost a device in a year.",
    ),
    click.option(
        "--shuffled",
        is_flag=True,
        help="Plan for a shuffler, with --budget as the central epsilon.",
    ),
    click.option("--out", metavar="FILE", help="Write the planned metrics.toml here."),
    click.option(
        "--weight",
        "weights",
        metavar="NAME=WEIGHT",
        multiple=True,
        help="A metric's part of the budget, where others have 1. NAME may contain *. Repeatable.",
    ),
    click.option(
        "--pin", "pinned", metavar="NAME", multiple=True, help="Keep a metric as it is. Repeatable."
    ),
    click.option(
        "--from-scratch",
        is_flag=True,
        help="Choose every epsilon and sample rate of a planned file again, as for a new year.",
    ),
    click.option(
        "--max-epsilon",
        type=NumberType(MIN_EPSILON, MAX_EPSILON),
        help=f"The cap on one report's epsilon.  [default: {DEFAULT_MAX_EPSILON:g}]",
    ),
    click.option(
        "--expect",
        "expected",
        metavar="NAME=FILE",
        multiple=True,
        help="The population expected for one metric, in a file as for --population. Repeatable.",
    ),
    click.option(
        "--smallest-group",
        metavar="SHARE",
        type=NumberType(1e-9, 1),
        help="The share of devices in the rarest segment group, which must fill a crowd.",
    ),
)


def is_for_a_file(given: dict[str, Any]) -> bool:
    asks = any(given[name] for name in ("budget", "expected", "smallest_group", *_NEED_BUDGET))
    return asks or bool(given["metrics_file"] and given["devices"] and not given["metric_name"])


def plan_file(given: dict[str, Any], file: dict[str, Metric], as_json: bool) -> str:
    _check_usage(given)
    out = given["out"]
    if out:
        if os.path.isdir(out):
            raise InputError(f"{out}: is a folder. Name a file to write.")
        refuse_to_replace(locate(out), [given["metrics_file"]])
    document, populations = _from_file(given, file) if file else _from_options(given)
    live = [name for name, metric in document.metrics().items() if not metric.retired]
    if not live:
        raise InputError(f"{document.source}: every metric is retired.")
    weights = {
        name: _WEIGHT.convert(value, None, None)
        for name, value in _assigned(given["weights"], "--weight", live)
    }
    goal = FileGoal(
        devices=given["devices"],
        budget=given["budget"],
        shuffled=given["shuffled"],
        max_epsilon=given["max_epsilon"] or DEFAULT_MAX_EPSILON,
        weights=weights,
        pinned=frozenset(
            name for text in given["pinned"] for name in _matching(text, "--pin", live)
        ),
        smallest_group=given["smallest_group"],
        max_bytes=given["max_bytes"],
        from_scratch=given["from_scratch"],
    )
    planner = FilePlanner(document, goal, populations)
    planned = planner.plan()
    report = FileReport.of(planner, planned, FileTarget(given["detect"], given["error"]))
    toml = (planned.moved_to(str(locate(out))) if out else planned).text() if goal.budget else None
    if out and toml:
        write_text(toml, out)
    if as_json:
        return json_text({**report.document(), "toml": toml})
    ending = f"Wrote {out}." if out else "Add --out FILE to write this plan."
    return report.text() + (f"\n\n{ending}" if toml else "")


def _check_usage(given: dict[str, Any]) -> None:
    if not given["devices"]:
        raise click.UsageError("Give --devices: how many are active in a period.")
    for name, flag in _NEED_BUDGET.items():
        if given[name] and not given["budget"]:
            raise click.UsageError(f"{flag} needs --budget.")
    for name, flag in _FOR_ONE_METRIC.items():
        if given[name] and given["metrics_file"]:
            raise click.UsageError(f"{flag} is for one metric, and this plans the whole file.")
    if given["epsilon"] or given["periods"] > 1:
        raise click.UsageError(
            "--epsilon and --periods need --metric NAME. For a whole file, give --budget, and cap "
            "one report with --max-epsilon."
        )


def _from_file(
    given: dict[str, Any], file: dict[str, Metric]
) -> tuple[MetricsDocument, dict[str, PopulationSpec]]:
    document = MetricsDocument.read(given["metrics_file"])
    expected = dict(_assigned(given["expected"], "--expect", file))
    populations = {}
    for name, metric in file.items():
        if (name in expected or metric.candidates) and not metric.retired:
            own = {**given, "population": expected.get(name)}
            _, populations[name] = options.population_from(own, document.definition(name), metric)
    return document, populations


def _from_options(given: dict[str, Any]) -> tuple[MetricsDocument, dict[str, PopulationSpec]]:
    """A file of the one metric that the options describe."""
    if given["expected"]:
        raise click.UsageError("--expect needs --metrics. For one metric, give --population.")
    definition, population = options.population_from(given, options.definition_from(given))
    options.warn_of_examples(definition)
    if not definition.has_epsilon:
        definition = definition.changed({"epsilon": TRIAL_EPSILON})
    is_default = definition.keys["kind"] == "boolean" and population == PopulationSpec()
    populations = {} if is_default else {definition.name: population}
    return MetricsDocument.parse(definition.toml(), "metrics.toml"), populations


def _assigned(texts: list[str], flag: str, names: Collection[str]) -> Iterator[tuple[str, str]]:
    for text in texts:
        pattern, value = options.split_assignment(text, flag)
        yield from ((name, value) for name in _matching(pattern, flag, names))


def _matching(pattern: str, flag: str, names: Collection[str]) -> list[str]:
    if matches := [name for name in names if fnmatchcase(name, pattern)]:
        return matches
    raise InputError(f"{flag}: no metric is named {shown(pattern)}. {suggest(pattern, names)}")
