"""`hushtally central ledger`."""

from typing import Any

import click

from hushtally.aggregator.central.commands import options
from hushtally.aggregator.central.commands.output import check_out, show_table
from hushtally.aggregator.central.ledger import Ledger
from hushtally.aggregator.central.parameters import declared_text
from hushtally.aggregator.io.output import printable


@click.group()
def command() -> None:
    """Keep a data set's privacy budget.

    \b
    Example:
      hushtally central ledger create people.csv.ledger --epsilon 3 --delta 1e-6
    """


@command.command()
@click.argument("file")
@click.option("--epsilon", type=float, help="The cap on the sum of epsilons.")
@click.option("--delta", type=float, help="The cap on the sum of deltas.  [default: 0]")
@click.option("--rho", type=float, help="A cap in zCDP instead, which suits many releases.")
@click.option(
    "--person",
    type=declared_text,
    metavar="COLUMN",
    help="Allow only queries with this --person.",
)
@click.option(
    "--refuse-mixing",
    is_flag=True,
    help="Allow only releases that protect the same thing as the first: the same --person, and "
    "either all `topdown` or none.",
)
def create(file: str, **settings: Any) -> None:
    """Make a ledger. Its cap can never be changed.

    Name it TABLE.ledger, and releases from TABLE find it by themselves.

    \b
    Example:
      hushtally central ledger create people.csv.ledger --rho 0.5
    """
    ledger = Ledger.create(file, **settings)
    click.echo(f"Created {file}, with a cap of {ledger.cap}.", err=True)


@command.command()
@click.argument("file")
@options.out
def show(file: str, out: str | None) -> None:
    """List what was spent, and what is left.

    \b
    Example:
      hushtally central ledger show people.csv.ledger
    """
    check_out(out, file)
    ledger = Ledger(file)
    balance = {"cap": ledger.cap, "spent": ledger.spent, "left": ledger.remaining}
    about: dict[str, object] = {
        name: {unit: float(amount) for unit, amount in privacy.stated().items()}
        for name, privacy in balance.items()
    }
    show_table(ledger.history(), out, about | {"caveats": ledger.caveats})
    summary = " ".join(f"{name.title()}: {privacy}." for name, privacy in balance.items())
    click.echo(summary, err=out is not None)
    for caveat in ledger.caveats:
        click.echo(f"Warning: {printable(caveat)}", err=True)
