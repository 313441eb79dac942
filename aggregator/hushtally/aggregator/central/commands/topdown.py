"""`hushtally central topdown`."""

from typing import Any

import click

from hushtally.aggregator.central.census.topdown import topdown
from hushtally.aggregator.central.commands import options
from hushtally.aggregator.central.commands.output import check_out, show_release
from hushtally.aggregator.central.parameters import declared_text
from hushtally.aggregator.central.tables.csv_file import CsvFile


@click.command(epilog=options.KEYS_HELP)
@options.table
@click.option(
    "--levels",
    metavar="A,B,...",
    required=True,
    callback=options.parsed(options.names),
    help="The columns of the hierarchy, largest places first.",
)
@click.option(
    "--counts",
    metavar="A,B,...",
    callback=options.parsed(options.names),
    help="If each row is a place: the columns that count its groups. No one may be in two.",
)
@click.option("--places", metavar="FILE", help="If each row is a person: the public places.")
@options.keyed("--by", "by", "If each row is a person: their groups. Repeatable.")
@click.option(
    "--invariant",
    type=declared_text,
    metavar="LEVEL",
    help="Publish the totals of this level, and of those above, exactly and UNPROTECTED.",
)
@click.option(
    "--shares",
    metavar="A,B,...",
    callback=options.parsed(options.floats),
    help="Each level's weight in the budget.  [default: equal]",
)
@options.allowance
@options.ledger
@options.out
def command(
    table: CsvFile,
    ledger_file: str | None,
    no_ledger: bool,
    out: str | None,
    **settings: Any,
) -> None:
    """Make census-style tables that add up, from a raw TABLE.

    Neighbours replace one person, so the grand total is published exactly. The list of places is
    public too, and must include the empty ones.

    \b
    Example:
      hushtally central topdown blocks.csv --levels county,tract,block --counts adults,children \\
          --invariant county --rho 0.5 --out tables.csv
    """
    check_out(out, table.path, ledger_file, settings["places"])
    ledger = options.open_ledger(table, ledger_file, no_ledger)
    show_release(topdown(table, ledger=ledger, progress=True, **settings), out, ledger)
