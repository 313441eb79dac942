"""`hushtally-sim encode`."""

import time
from collections.abc import Sequence

import click
import numpy as np
import pyarrow as pa

from hushtally.aggregator.arrays import Integers
from hushtally.aggregator.io.locations import locate
from hushtally.aggregator.io.output import output_location, write_table
from hushtally.aggregator.model.catalog import MetricCatalog
from hushtally.shared.domain import NONE, Domain
from hushtally.shared.errors import InputError
from hushtally.shared.item_sets import ItemSets
from hushtally.shared.messages import shown, suggest
from hushtally.shared.metric import Metric
from hushtally.shared.periods import parse_day, period_at, period_holding
from hushtally.simulations.bulk import encode_to_store, file_key
from hushtally.simulations.commands.numbers import CountType
from hushtally.simulations.population import Population
from hushtally.simulations.sampling import draw_sample
from hushtally.simulations.set_populations import holders, population_for

_MOST_DEVICES = 2_000_000_000


@click.command()
@click.argument("population_file", metavar="POPULATION")
@click.option("--metrics", "metrics_file", metavar="FILE", required=True, help="metrics.toml.")
@click.option("--metric", "metric_name", metavar="NAME", required=True, help="The metric.")
@click.option("--out", metavar="DIR", required=True, help="The report store to add to.")
@click.option(
    "--column",
    "columns",
    metavar="NAME",
    multiple=True,
    help="Read one device a row, from this column. Repeat it for a value of several parts.",
)
@click.option("--devices", type=CountType(1, _MOST_DEVICES), help="Resample to this many.")
@click.option("--seed", type=click.IntRange(min=0), help="Draw the same reports again.")
@click.option("--period", metavar="DATE", help="A day in the period.  [default: today, in UTC]")
@click.option("--received", metavar="DATE", help="When the reports arrived.  [default: today]")
@click.option(
    "--segment", "segments", metavar="NAME=VALUE", multiple=True, help="Every report's segment."
)
@click.option("--truth", metavar="FILE", help="Write the value,count of all the devices, as .csv.")
@click.option("--append", is_flag=True, help="Add to a period that already holds reports.")
def command(
    population_file: str,
    metrics_file: str,
    metric_name: str,
    out: str,
    columns: tuple[str, ...],
    devices: int | None,
    seed: int | None,
    period: str | None,
    received: str | None,
    segments: tuple[str, ...],
    truth: str | None,
    append: bool,
) -> None:
    """Write the reports that a population of devices would send.

    POPULATION has `value,count` rows, or one row a device. A set's has a `device,value` row for
    each item. Each device answers at the metric's sample_rate. These reports are for trials only:
    their noise is not from a secure generator.

    \b
    Example:
      hushtally-sim encode hosts.csv --metrics metrics.toml --metric homepage --out reports/
    """
    (metric,) = MetricCatalog.load([metrics_file]).versions(metric_name).values()
    period = period_holding(metric.period, period or period_at("day", time.time()))
    if received is not None and parse_day(received) < parse_day(period):
        raise InputError(f"--received {received} is before the period, which starts on {period}.")
    store = locate(out)
    folder = file_key(metric, period).folder(store)
    if not append and folder.files():
        raise InputError(f"{folder}: already holds reports. Pick another --period, or --append.")
    truth_target = output_location(truth) if truth else None
    labels = _segment_values(metric, segments)

    domain = metric.mechanism.domain
    population = population_for(domain, population_file, columns)
    population.warn_of_invalid_values(domain)
    rng = np.random.default_rng(seed)
    counts = population.draw(devices, rng)
    if counts.sum() > _MOST_DEVICES:
        raise InputError(f"The limit is {_MOST_DEVICES:,} devices. Resample with --devices N.")
    sample = draw_sample(metric, counts, rng)
    rate = metric.sample_rate
    if not sample.any():
        raise InputError(f"No device answered at a sample_rate of {rate:g}. Raise --devices.")
    values = population.values(domain)
    file = encode_to_store(
        metric,
        values,
        sample,
        store,
        period,
        rng,
        segments=labels,
        received=received,
        progress=True,
    )
    if truth_target:
        try:
            write_table(_truth_table(domain, population, counts), truth_target)
        except OSError:
            file.filesystem.delete_file(file.path)  # Or a second try would be refused.
            raise
    origin = f", from {counts.sum():,} devices at a sample_rate of {rate:g}" if rate < 1 else ""
    click.echo(f"Wrote {sample.sum():,} reports to {folder}{origin}.", err=True)


def _segment_values(metric: Metric, assignments: Sequence[str]) -> dict[str, str]:
    declared = {segment.name: segment for segment in metric.segments}
    values = {name: value for name, _, value in (text.partition("=") for text in assignments)}
    for name, value in values.items():
        if name not in declared:
            problem = f"{metric.name} has no segment {shown(name)}."
            raise InputError(f"{problem} {suggest(name, declared)}")
        if not declared[name].allows(value):
            raise InputError(f"metrics.toml does not allow {shown(value)} for the segment {name}.")
    return values


def _truth_table(domain: Domain, population: Population, counts: Integers) -> pa.Table:
    if isinstance(domain, ItemSets):
        sets = (cells if any(cells) else NONE for cells in population.cells)
        held = holders(sets, counts.astype(np.float64))
        return pa.table({"value": list(held), "count": list(map(round, held.values()))})
    names = population.columns if len(population.columns) > 1 else ("value",)
    table = pa.table([*map(list, zip(*population.cells, strict=True)), counts], [*names, "count"])
    return table.take(np.argsort(-counts, kind="stable"))
