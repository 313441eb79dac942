"""`hushtally central predict`."""

import click

from hushtally.aggregator.central.commands import options
from hushtally.aggregator.central.commands.output import check_out, show_table
from hushtally.aggregator.central.tables.csv_file import CsvFile
from hushtally.aggregator.central.training.model import Model


@click.command()
@click.argument("model")
@options.table
@options.out
def command(model: str, table: CsvFile, out: str | None) -> None:
    """Apply a saved MODEL to each row of TABLE, in order.

    This costs no budget, and does not protect the rows of TABLE.

    \b
    Example:
      hushtally central predict model.json new_people.csv --out predictions.csv
    """
    check_out(out, model, table.path)
    show_table(Model.load(model).predict(table), out)
