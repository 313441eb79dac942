"""Options that several central commands share."""

import csv
import functools
import os
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice
from typing import Any

import click

from hushtally.aggregator.central.ledger import Ledger, MissingLedgerError
from hushtally.aggregator.central.parameters import declared_text, distinct
from hushtally.aggregator.central.queries.groups import MAX_ANSWERS
from hushtally.aggregator.central.tables.csv_file import CsvFile
from hushtally.aggregator.commands.group import Decorator, together
from hushtally.aggregator.io.candidates import read_candidates
from hushtally.shared.errors import InputError

KEYS_HELP = "KEYS is a list such as a,b,c or 1..9,99, or @FILE with one key a line."
_RANGE = re.compile(r"(-?\d{1,18})\.\.(-?\d{1,18})")


def parsed(
    parse: Callable[[Any], object],
) -> Callable[[click.Context, click.Parameter, Any], object]:
    """A click callback that parses an option, if it was given."""

    def callback(context: click.Context, parameter: click.Parameter, value: Any) -> object:
        try:
            return None if value in (None, ()) else parse(value)
        except (ValueError, csv.Error) as error:
            raise click.BadParameter(str(error)) from None

    return callback


def names(text: str) -> list[str]:
    """Split at commas. A name that holds one goes in quotes, as in CSV."""
    cells = next(csv.reader([declared_text(text)], skipinitialspace=True), [])
    return [name.strip() for name in cells]


def floats(text: str) -> list[float]:
    return list(map(float, names(text)))


def keys(text: str) -> list[str]:
    if text.startswith("@"):
        return read_candidates(text[1:], advice="Name the keys' column `value` in a header.")
    listed = list(islice(chain.from_iterable(map(_spelled_out, names(text))), MAX_ANSWERS + 1))
    if len(listed) > MAX_ANSWERS:
        raise InputError(f"a list may hold at most {MAX_ANSWERS:,} keys")
    return listed


def _spelled_out(key_or_range: str) -> Iterable[str]:
    span = _RANGE.fullmatch(key_or_range)
    if span is None:
        return [key_or_range]
    first, last = int(span[1]), int(span[2])
    if first > last:
        raise InputError(f"the range {key_or_range} must run from low to high")
    width = len(span[1]) if span[1].startswith("0") else 0
    return (str(number).zfill(width) for number in range(first, last + 1))


def keys_by_column(texts: Sequence[str]) -> dict[str, list[str]]:
    pairs = [text.partition("=") for text in texts]
    for column, _, listed in pairs:
        if column.endswith(("<", ">", "!")) or (not listed and set(column) & set("<>")):
            raise InputError("keys are listed and not compared, as in age=65..120")
        if not listed:
            raise InputError(
                f"list the keys, as in {column}=a,b,c. Keys taken from the data would show "
                "that someone has them."
            )
    distinct("the columns", [column for column, _, _ in pairs])
    return {declared_text(column): keys(listed) for column, _, listed in pairs}


def keyed(flag: str, name: str, help_text: str) -> Decorator:
    callback = parsed(keys_by_column)
    return click.option(
        flag, name, metavar="COLUMN=KEYS", multiple=True, callback=callback, help=help_text
    )


def _as_csv_file(function: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(function)
    def command(
        table: str, skip_lines: int, decimal: str | None, encoding: str | None, **others: Any
    ) -> None:
        source = CsvFile(table, skip_lines=skip_lines, decimal=decimal, encoding=encoding)
        function(table=source, **others)

    return command


table = together(
    click.argument("table"),
    click.option("--skip-lines", default=0, metavar="N", help="Lines above a CSV file's header."),
    click.option(
        "--decimal",
        type=click.Choice([".", ","]),
        help="The decimal mark, for cells such as 1,234.  [default: a comma if the header is split "
        "by semicolons, else a point]",
    ),
    click.option("--encoding", metavar="NAME", help="Such as cp1252.  [default: UTF-8]"),
    _as_csv_file,
)
allowance = together(
    click.option("--epsilon", type=float, help="The cost. Alone, it gives Laplace noise."),
    click.option("--delta", type=float, help="With --epsilon, for Gaussian noise."),
    click.option("--rho", type=float, help="The cost in zCDP instead, for Gaussian noise."),
)
ledger = together(
    click.option(
        "--ledger",
        "ledger_file",
        metavar="FILE",
        help="The ledger to charge.  [default: TABLE.ledger]",
    ),
    click.option("--no-ledger", is_flag=True, help="Charge no budget. For trials on public data."),
)
out = click.option("--out", metavar="FILE", help="Write .csv, .json or .parquet.")


def open_ledger(table: CsvFile, ledger_file: str | None, no_ledger: bool) -> Ledger | None:
    if no_ledger and ledger_file:
        raise click.UsageError("Give --ledger or --no-ledger, not both.")
    path = ledger_file or f"{table.path}.ledger"
    try:
        return None if no_ledger else Ledger(path)
    except MissingLedgerError as error:
        if not os.path.exists(table.path):
            raise InputError(f"cannot read {table.path}: there is no such file") from None
        raise InputError(
            f"{error}. Make one with `hushtally central ledger create {path} --epsilon CAP`, "
            "name another with --ledger, or go without with --no-ledger."
        ) from None
