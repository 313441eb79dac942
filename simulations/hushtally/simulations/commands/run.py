"""`hushtally-sim run`."""

import secrets
from collections.abc import Callable, Sequence
from typing import Any

import click

from hushtally.aggregator.commands.group import Decorator
from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.io.output import (
    TABLE_SUFFIXES,
    json_text,
    output_location,
    suffix_of,
    terminal_text,
    write_table,
)
from hushtally.simulations.commands import options
from hushtally.simulations.commands.numbers import (
    CountType,
    NumberType,
    ProbabilityType,
    split_counts,
)
from hushtally.simulations.definition import parse_value
from hushtally.simulations.population_spec import PopulationSpec
from hushtally.simulations.trials.presets import PRESETS, Preset
from hushtally.simulations.trials.render import heading, legend, readable_table
from hushtally.simulations.trials.sweep import MAX_TRIALS, Sweep, run_sweep

_SUFFIXES = (*TABLE_SUFFIXES, ".png", ".svg", ".html")
_DEFAULT_DEVICES = 1_000_000
_SEEDS = 1 << 32

_LISTS: dict[str, Callable[[str], Any]] = {
    "mechanism": str.strip,
    "epsilon": NumberType(),
    "devices": options.DEVICES,
    "bits": parse_value,
    "hashes": parse_value,
    "cohorts": parse_value,
    "periods": CountType(1, options.MAX_PERIODS),
    "change": ProbabilityType(),
}


def _list_option(name: str, text: str) -> Decorator:
    return click.option(f"--{name}", metavar="LIST", multiple=True, help=text)


@click.command()
@_list_option("epsilon", "The bound on one report.")
@_list_option("devices", "How many are active.  [default: the population's count, or 1M]")
@_list_option("mechanism", "As in metrics.toml.")
@_list_option("bits", "As in metrics.toml.")
@_list_option("hashes", "As in metrics.toml.")
@_list_option("cohorts", "As in metrics.toml.")
@_list_option("periods", "Pool this many periods of the same devices.")
@_list_option("change", "The probability that a device draws its value anew in each period.")
@click.option("--sweep", metavar="KEY=LIST", multiple=True, help="Sweep any key. Repeatable.")
@options.metric_options
@options.population_options
@click.option("--preset", type=click.Choice(PRESETS), help="Redo a published experiment.")
@click.option(
    "--trials",
    type=click.IntRange(1, MAX_TRIALS),
    default=10,
    show_default=True,
    help="For each combination.",
)
@click.option("--seed", type=click.IntRange(min=0), help="Draw the same trials again.")
@options.jobs
@click.option(
    "--out",
    "--plot",
    "outs",
    metavar="FILE",
    multiple=True,
    help=f"Also write a table, plots or a page: {', '.join(_SUFFIXES)}. Repeatable.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
def command(
    trials: int, seed: int | None, jobs: int | None, outs: list[str], as_json: bool, **given: Any
) -> None:
    """Measure accuracy by repeated trials through the real decoder.

    Each LIST is one value, or several with commas. Every combination is tried. A billion devices
    take no longer than a million.

    \b
    Examples:
      hushtally-sim run --epsilon 0.5,1,2,4 --devices 100k,1M --out curve.png
      hushtally-sim run --epsilon 2 --periods 30 --change 0.2 --sweep max_values=2,4,16
      hushtally-sim run --preset rappor-paper --out paper.html
    """
    targets = [output_location(out, _SUFFIXES) for out in outs]
    preset = PRESETS[given["preset"]] if given["preset"] else Preset({}, {})
    if given["preset"] and (given["population"] or given["kind"] or given["metrics_file"]):
        raise click.UsageError("--preset brings its own metric and population.")
    given |= {name: given[name] or value for name, value in preset.options.items()}
    definition, population = options.population_from(
        given, options.definition_from(given, preset.keys)
    )
    axes = _axes(given, population)
    if not definition.changed(axes).has_epsilon:
        raise click.UsageError("Give --epsilon, or a --preset, or --metrics and --metric.")
    options.warn_of_examples(definition)
    seed = secrets.randbelow(_SEEDS) if seed is None else seed
    sweep = run_sweep(definition, population, axes, trials, seed, jobs)
    for warning in sweep.warnings():
        click.echo(f"Warning: in some trials: {warning}", err=True)
    if as_json:
        click.echo(json_text(_about(sweep) | {"rows": sweep.table.to_pylist()}), nl=False)
    else:
        click.echo(f"{heading(sweep)}\n\n{terminal_text(readable_table(sweep))}\n\n{legend(sweep)}")
    for target in targets:
        _write(sweep, target)


def _axes(given: dict[str, Any], population: PopulationSpec) -> dict[str, list[Any]]:
    lists = {name: list(given[name]) for name in _LISTS if given[name]}
    for assignment in given["sweep"]:
        key, text = options.split_assignment(assignment, "--sweep")
        lists.setdefault(key, []).append(text)
    axes = {name: _parse_list(name, texts) for name, texts in lists.items()}
    if any(axes.get("change", ())) and max(axes.get("periods", [1])) == 1:
        raise click.UsageError("Values can change only over several --periods.")
    axes.setdefault("devices", [population.devices or _DEFAULT_DEVICES])
    return axes


def _parse_list(name: str, texts: Sequence[str]) -> list[Any]:
    values: list[Any] = []
    for text in texts:
        # As one TOML array, the items may themselves hold commas.
        if name not in _LISTS and isinstance(array := parse_value(f"[{text}]"), list) and array:
            values += array
            continue
        items = split_counts(text) if name == "devices" else text.split(",")
        try:
            values += map(_LISTS.get(name, parse_value), items)
        except click.BadParameter as error:
            raise click.BadParameter(error.message, param_hint=f"--{name}") from None
    return values


def _about(sweep: Sweep) -> dict[str, Any]:
    return {"kind": sweep.points[0].case.metric.kind, "measure": sweep.measure, "seed": sweep.seed}


def _write(sweep: Sweep, target: Location) -> None:
    suffix = suffix_of(target)
    if suffix in TABLE_SUFFIXES:
        write_table(sweep.table, target, _about(sweep))
        return
    from hushtally.simulations.trials import plots  # Matplotlib takes a second to load.

    data = plots.page(sweep) if suffix == ".html" else plots.picture(sweep, suffix[1:])
    target.write(data)
