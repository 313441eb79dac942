"""`hushtally central train`."""

from typing import Any

import click

from hushtally.aggregator.central.commands import options
from hushtally.aggregator.central.commands.output import check_out, show_cost
from hushtally.aggregator.central.parameters import declared_text, distinct
from hushtally.aggregator.central.privacy import ADD_OR_REMOVE, declare
from hushtally.aggregator.central.tables.csv_file import CsvFile
from hushtally.aggregator.central.training import train as training


def _bounds_by_column(
    given: tuple[tuple[str, float, float], ...],
) -> dict[str, tuple[float, float]]:
    distinct("the columns", [column for column, _, _ in given])
    return {column: (low, high) for column, low, high in given}


@click.command(epilog=options.KEYS_HELP, context_settings={"show_default": True})
@options.table
@click.option(
    "--label", type=declared_text, metavar="COLUMN", required=True, help="What to predict."
)
@click.option(
    "--classes",
    metavar="KEYS",
    required=True,
    callback=options.parsed(options.keys),
    help="The label's public values. Rows with any other are left out.",
)
@click.option(
    "--number",
    "numbers",
    type=(declared_text, float, float),
    metavar="COLUMN LOW HIGH",
    multiple=True,
    callback=options.parsed(_bounds_by_column),
    help="An input that is a number within these bounds. Repeatable.",
)
@options.keyed("--category", "categories", "An input that has one of these values. Repeatable.")
@click.option(
    "--bounds",
    type=(float, float),
    metavar="LOW HIGH",
    help="Take every other column as an input within these bounds.",
)
@click.option("--epsilon", type=float, required=True, help="The target. Noise is set to meet it.")
@click.option("--delta", type=float, required=True, help="Well under 1 / the number of rows.")
@click.option(
    "--hidden",
    type=int,
    metavar="WIDTH",
    multiple=True,
    help="Add a hidden layer. Repeatable. With none, the model is logistic regression.",
)
@click.option("--epochs", default=training.DEFAULT_EPOCHS, help="Expected uses of each row.")
@click.option(
    "--sampling-rate",
    default=training.DEFAULT_SAMPLING_RATE,
    help="The probability that a step samples a row.",
)
@click.option("--clip", default=training.DEFAULT_CLIP, help="The bound on one row's gradient.")
@click.option("--learning-rate", default=training.DEFAULT_LEARNING_RATE, help="Adam's step size.")
@options.ledger
@click.option("--out", metavar="FILE", required=True, help="The model to write, as .json.")
def command(
    table: CsvFile,
    ledger_file: str | None,
    no_ledger: bool,
    out: str,
    **settings: Any,
) -> None:
    """Train a classifier on a raw TABLE by DP-SGD. Each row is one person.

    \b
    Example:
      hushtally central train people.csv --label churned --classes yes,no --number age 0 100 \\
          --category plan=free,paid --epsilon 2 --delta 1e-6 --out model.json
    """
    check_out(out, table.path, ledger_file, suffixes=[".json"])
    ledger = options.open_ledger(table, ledger_file, no_ledger)
    model = training.train(table, ledger=ledger, progress=True, **settings)
    model.save(out)
    click.echo(
        f"Saved {out}: {model.steps.count:,} steps at sampling rate {model.steps.sampling_rate:g}, "
        f"with floating-point Gaussian noise of {model.steps.noise_multiplier:.4g} times the clip.",
        err=True,
    )
    show_cost(declare(settings["epsilon"], settings["delta"], None), ADD_OR_REMOVE, ledger)
