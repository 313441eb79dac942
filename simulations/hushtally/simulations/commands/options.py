"""The options by which `plan`, `run` and `audit` are told a metric and its devices."""

import math
import os
import re
import textwrap
from collections.abc import Sequence
from typing import Any

import click
import numpy as np

from hushtally.aggregator.analysis.decode import declared_column
from hushtally.aggregator.commands.group import together
from hushtally.aggregator.io.candidates import MAX_CANDIDATES, read_candidates
from hushtally.aggregator.io.numbers import parse_number
from hushtally.shared.domain import NONE, Texts, normalize_text
from hushtally.shared.errors import InputError
from hushtally.shared.item_sets import ItemSets
from hushtally.shared.kinds import KINDS
from hushtally.shared.messages import shown
from hushtally.shared.metric import Metric
from hushtally.shared.metrics_file import load_metrics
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
_MULTIPLES = {"k": 10**3, "m": 10**6, "b": 10**9}
_GROUPED_NUMBER = re.compile(r"\d{1,3}(,\d{3})+")


class CountType(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """A whole number, as 200000, 200,000, 2e5 or 200k."""

    name = "count"

    def __init__(self, least: int, most: int) -> None:
        self._least, self._most = least, most

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        text = str(value).strip().lower()
        multiple = _MULTIPLES.get(text[-1:], 1)
        number = parse_number(text[:-1] if multiple > 1 else text)
        count = round((number or 0) * multiple, 6)
        # 200.000 is 200 to some and 200,000 to others.
        if re.fullmatch(r"\d+\.\d+", text) or count % 1 or not self._least <= count <= self._most:
            wanted = f"a whole number from {self._least:,} to {self._most:,}"
            self.fail(f"{shown(value)} is not {wanted}.", param, ctx)
        return int(count)


class NumberType(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """A finite number above zero, as 0.01 or 1%."""

    name = "number"

    def __init__(self, least: float = 0, most: float = math.inf) -> None:
        self._least, self._most = least, most

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        number = parse_number(str(value))
        if number is None or number <= 0:
            self.fail(f"{shown(value)} is not a number above 0.", param, ctx)
        if not self._least <= number <= self._most:
            self.fail(f"{shown(value)} is not from {self._least:g} to {self._most:g}.", param, ctx)
        return number


class ProbabilityType(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    name = "probability"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        number = parse_number(str(value))
        if number is None or not 0 <= number <= 1:
            self.fail(f"{shown(value)} is not a probability from 0 to 1.", param, ctx)
        return number


class Candidates(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """How many there are, or a file of them."""

    name = "count|file"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> int | str:
        if parse_number(str(value).lower().rstrip("".join(_MULTIPLES))) is None:
            return str(value)
        return CountType(1, MAX_CANDIDATES).convert(value, param, ctx)


DEVICES = CountType(1, MAX_DEVICES)

jobs = click.option(
    "--jobs", type=click.IntRange(1, 256), metavar="N", help="Processes.  [default: one a core]"
)


def split_counts(text: str) -> list[str]:
    """The items of a list of devices, in which 200,000 is one number."""
    return [text] if _GROUPED_NUMBER.fullmatch(text) else text.split(",")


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
    population.warn_of_misfits(definition.metric().mechanism.domain)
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
