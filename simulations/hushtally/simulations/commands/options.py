"""The options by which `plan`, `run` and `audit` are told a metric and its devices."""

import os
import textwrap
from collections.abc import Sequence
from typing import Any

import click
import numpy as np

from hushtally.aggregator.analysis.decode import declared_column
from hushtally.aggregator.commands.group import together
from hushtally.aggregator.io.candidates import MAX_CANDIDATES, read_candidates
from hushtally.shared.domain import NONE, Texts, normalize_text
from hushtally.shared.errors import InputError
from hushtally.shared.item_sets import ItemSets
from hushtally.shared.kinds import KINDS
from hushtally.shared.messages import shown
from hushtally.shared.metric import Metric
from hushtally.shared.metrics_file import load_metrics
from hushtally.simulations.commands.numbers import Candidates, CountType
from hushtally.simulations.definition import Definition, parse_value, read_definition, toml_value
from hushtally.simulations.mechanisms import Keys
from hushtally.simulations.population import Population
from hushtally.simulations.population_spec import (
    DEFAULT_CANDIDATES,
    MAX_DEVICES,
    SHAPES,
    PopulationSpec,
)
from hushtally.simulations.set_populations import population_for

MAX_PERIODS = 1000

_DEFAULT_NAME = "my_metric"
_EXAMPLE_WIDTH = 40
_MOST_VALUES_FROM_FILE = 1000


DEVICES = CountType(1, MAX_DEVICES)

jobs = click.option(
    "--jobs", type=click.IntRange(1, 256), metavar="N", help="Processes.  [default: one a core]"
)


metric_options = together(
    click.option("--kind", type=click.Choice(KINDS), help="The metric's kind.  [default: string]"),
    click.option(
        "--set",
        "assignments",
        metavar="KEY=VALUE",
        multiple=True,
        help="Any key of metrics.toml, as in --set memoize=false. Repeatable.",
    ),
    click.option("--metrics", "metrics_file", metavar="FILE", help="Start from metrics.toml."),
    click.option("--metric", "metric_name", metavar="NAME", help="The metric's name."),
)


population_options = together(
    click.option(
        "--candidates",
        type=Candidates(),
        help=f"The values to look for.  [default: {DEFAULT_CANDIDATES} strings]",
    ),
    click.option(
        "--present",
        type=CountType(1, MAX_CANDIDATES),
        help="How many of them occur.  [default: all]",
    ),
    click.option("--shape", type=click.Choice(SHAPES), help="Their shares.  [default: zipf]"),
    click.option(
        "--population",
        metavar="FILE",
        help="`value,count` rows, or a set's `device,value`, in place of a shape.",
    ),
    click.option(
        "--column",
        "columns",
        metavar="NAME",
        multiple=True,
        help="Read one device a row of the population, from this column. Repeatable.",
    ),
)


def split_assignment(text: str, option: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise click.UsageError(f"{option} takes KEY=VALUE, not {shown(text)}.")
    return key.strip(), value.strip()


def definition_from(options: dict[str, Any], preset: Keys | None = None) -> Definition:
    """The metric that `metric_options` describe."""
    name, file = options["metric_name"], options["metrics_file"]
    if file and not name:
        raise click.UsageError("Name one of the file's metrics with --metric NAME.")
    if file and options["kind"]:
        raise click.UsageError("--metrics gives the kind, so leave out --kind.")
    start = Definition(name or _DEFAULT_NAME, {"kind": options["kind"] or "string"})
    definition = (read_definition(file, name) if file else start).changed(preset or {})
    pairs = [split_assignment(text, "--set") for text in options["assignments"]]
    definition = definition.changed({key: parse_value(value) for key, value in pairs})
    count = options.get("candidates")
    return definition.completed(count) if isinstance(count, int) else definition.completed()


def population_from(
    options: dict[str, Any], definition: Definition, declared: Metric | None = None
) -> tuple[Definition, PopulationSpec]:
    """The devices that `population_options` describe, and the metric with their values in it."""
    file, candidates = options["population"], options["candidates"]
    names: tuple[str, ...] = ()
    domain = definition.metric().mechanism.domain
    is_string = isinstance(domain.item if isinstance(domain, ItemSets) else domain, Texts)
    if options["metrics_file"] and not declared:
        declared = load_metrics(options["metrics_file"])[definition.name]
    columns = list(options["columns"])
    if isinstance(candidates, str):
        column = declared_column(declared, candidates) if declared else None
        if file is None and len(columns) == 1:
            column = columns.pop()
        names, candidates = _read_names(candidates, column), None
        if definition.made_up == ("values",):
            definition, names = definition.changed({"values": list(names)}), ()
        elif not is_string:
            raise click.UsageError("This metric takes no file of --candidates: give a number.")
    elif (
        is_string
        and not candidates
        and declared
        and os.path.exists(path := declared.candidates or "")
    ):
        names = _read_names(path, declared.candidates_column)
    if file is None:
        if columns:
            raise click.UsageError("--column needs --population FILE or --candidates FILE.")
        return definition, PopulationSpec(
            options["shape"] or "zipf", None, candidates, options["present"], names
        )
    if options["shape"] or options["present"]:
        raise click.UsageError("--population takes the place of --shape and --present.")
    if unknown := [key for key in definition.made_up if key != "values"]:
        flags = " ".join(f"--set {key}=..." for key in unknown)
        raise InputError(f"With a population, this kind needs keys that fit it: add {flags}")
    population = population_for(domain, file, options["columns"])
    if definition.made_up:
        common = _most_common(population, candidates or _MOST_VALUES_FROM_FILE)
        definition = definition.changed({"values": common})
    population.warn_of_invalid_values(definition.metric().mechanism.domain)
    return definition, PopulationSpec(population=population, candidates=candidates, names=names)


def warn_of_examples(definition: Definition) -> None:
    for key in definition.made_up:
        example = textwrap.shorten(toml_value(definition.keys[key]), _EXAMPLE_WIDTH)
        click.echo(f"Taking {key} = {example} as an example. Change it with --set.", err=True)


def _read_names(path: str, column: str | int | None) -> tuple[str, ...]:
    texts = dict.fromkeys(map(normalize_text, read_candidates(path, column)))
    return tuple(text for text in texts if text != NONE)


def _most_common(population: Population, count: int) -> Sequence[str]:
    ranked = np.argsort(-population.weights, kind="stable")
    texts = dict.fromkeys(normalize_text(population.cells[index][0]) for index in ranked)
    return [text for text in texts if text][:count]
