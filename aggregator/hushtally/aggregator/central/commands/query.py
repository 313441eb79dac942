"""`hushtally central query`."""

from typing import Any

import click

from hushtally.aggregator.central.commands import options
from hushtally.aggregator.central.commands.output import check_out, show_release
from hushtally.aggregator.central.parameters import declared_text
from hushtally.aggregator.central.queries.builders import DEFAULT_BINS, STATISTICS
from hushtally.aggregator.central.queries.query import query
from hushtally.aggregator.central.tables.csv_file import CsvFile


@click.command(epilog=options.KEYS_HELP)
@options.table
@click.argument("statistic", type=click.Choice(list(STATISTICS)))
@click.argument("column", type=declared_text, required=False)
@options.allowance
@click.option(
    "--bounds", type=(float, float), metavar="LOW HIGH", help="Values are clamped to these."
)
@click.option(
    "--fill", type=float, help="What a cell without a number counts as.  [default: leave it out]"
)
@click.option("--quantile", type=float, help="Which quantile.  [default: 0.5]")
@click.option("--bins", type=int, help=f"Equal bins within --bounds.  [default: {DEFAULT_BINS}]")
@click.option(
    "--edges", metavar="A,B,...", callback=options.parsed(options.floats), help="Bins of any size."
)
@click.option(
    "--values", metavar="KEYS", callback=options.parsed(options.keys), help="A bin for each key."
)
@options.keyed("--by", "by", "Answer for each of these public keys. Repeatable.")
@options.keyed("--where", "where", "Use only the rows with one of these keys. Repeatable.")
@click.option(
    "--person",
    type=declared_text,
    metavar="COLUMN",
    help="Who a row is about.  [default: one row each]",
)
@click.option("--max-groups", default=1, show_default=True, help="Groups kept for each person.")
@click.option("--max-rows", default=1, show_default=True, help="A person's rows kept in a group.")
@options.ledger
@options.out
def command(
    table: CsvFile,
    ledger_file: str | None,
    no_ledger: bool,
    out: str | None,
    **settings: Any,
) -> None:
    """Answer a query on a raw TABLE, with noise and a 95% confidence interval.

    TABLE is CSV or Parquet. Choose bounds and keys without looking at the data. The median is
    the default quantile.

    \b
    Examples:
      hushtally central query people.csv count --by plan=free,paid --epsilon 0.1
      hushtally central query people.csv quantile age --bounds 0 100 --quantile 0.9 --epsilon 1
      hushtally central query orders.csv sum price --bounds 0 500 --person customer \\
          --max-rows 5 --epsilon 1 --delta 1e-6
    """
    check_out(out, table.path, ledger_file)
    ledger = options.open_ledger(table, ledger_file, no_ledger)
    show_release(query(table, ledger=ledger, progress=True, **settings), out, ledger)
