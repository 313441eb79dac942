"""Showing and saving results. The output path is checked before any budget is spent."""

import os
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

import click
import pyarrow as pa

from hushtally.aggregator.central.ledger import Ledger
from hushtally.aggregator.central.privacy import Privacy
from hushtally.aggregator.central.release import Release
from hushtally.aggregator.io.locations import locate
from hushtally.aggregator.io.output import (
    TABLE_SUFFIXES,
    csv_text,
    output_location,
    printable,
    refuse_to_replace,
    suffix_of,
    terminal_text,
    write_table,
)
from hushtally.shared.errors import InputError


def check_out(
    out: str | None,
    *inputs: str | os.PathLike[str] | None,
    suffixes: Collection[str] = TABLE_SUFFIXES,
) -> None:
    if out is None or not output_location(out, suffixes).is_local:
        return
    target = Path(locate(out).path)
    refuse_to_replace(locate(out), inputs)
    try:
        tempfile.TemporaryFile(dir=next(filter(Path.exists, target.parents))).close()
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}") from None


def show_table(table: pa.Table, out: str | None, about: Mapping[str, object] = {}) -> None:
    if out is None:
        click.echo(terminal_text(table))
    else:
        write_table(table, out, about)


def show_release(release: Release, out: str | None, ledger: Ledger | None) -> None:
    about = {name: float(amount) for name, amount in release.cost.stated().items()}
    facts = {"neighbours": release.neighbours, "notes": release.notes, "caveats": release.caveats}
    caveat, with_caveat = " ".join(release.caveats), release.table
    if caveat:  # CSV has no other place for it.
        with_caveat = with_caveat.append_column("caveat", pa.repeat(caveat, len(with_caveat)))
    is_csv = out is not None and suffix_of(locate(out)) == ".csv"
    try:
        show_table(with_caveat if is_csv else release.table, out, about | facts)
    except OSError:
        if out is not None:
            # It has been paid for, and asking again would cost again.
            click.echo(csv_text(with_caveat))
        raise
    if caveat and out is None:
        click.echo(f"Caveat: {printable(caveat)}")
    for note in release.notes:
        if note not in release.caveats:
            click.echo(printable(note), err=True)
    show_cost(release.cost, release.neighbours, ledger)


def show_cost(cost: Privacy, neighbours: str, ledger: Ledger | None) -> None:
    balance = "No ledger was charged." if ledger is None else f"Left: {ledger.remaining}."
    click.echo(f"Cost: {cost}, where neighbours {neighbours}. {balance}", err=True)
