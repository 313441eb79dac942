"""A data set's privacy budget, kept in SQLite. The format is in docs/reference/storage.md."""

import logging
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple, Self

import pyarrow as pa

from hushtally.aggregator.central.privacy import Charge, Privacy, declare
from hushtally.aggregator.io.output import printable
from hushtally.shared.errors import HushtallyError, InputError

FORMAT_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"HTLG")
_WAIT_SECONDS = 60
# EXTRA also syncs the journal's removal, and fullfsync makes macOS empty the drive's cache.
_DURABLE = "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON;"
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = 1;
CREATE TABLE budget (amount TEXT NOT NULL, delta TEXT NOT NULL, unit TEXT NOT NULL, person TEXT);
CREATE TABLE charges (
    time TEXT NOT NULL, description TEXT NOT NULL,
    amount TEXT NOT NULL, delta TEXT NOT NULL, unprotected TEXT NOT NULL, person TEXT NOT NULL
);
"""
# Only such a ledger has format 2, so that a version which would ignore the rule refuses the file.
_REFUSE_MIXING = """
PRAGMA user_version = 2;
ALTER TABLE budget ADD COLUMN refuse_mixing INTEGER NOT NULL DEFAULT 1;
"""

log = logging.getLogger(__name__)


class BudgetError(HushtallyError):
    """The ledger refused a release. Nothing was spent."""


class MissingLedgerError(InputError):
    """No file has the ledger's name."""


class _Balance(NamedTuple):
    unit: str
    person: str | None
    refuses_mixing: bool
    cap: Privacy
    spent: Privacy
    remaining: Privacy


class Ledger:
    """The file at `path`, with a fixed `cap`, what is `spent` and what is `remaining`.

    Threads and processes may share one.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        if not self.path.is_file():
            raise MissingLedgerError(f"there is no ledger at {path}")
        self._balance()

    @classmethod
    def create(
        cls,
        path: str | os.PathLike[str],
        *,
        epsilon: float | None = None,
        delta: float | None = None,
        rho: float | None = None,
        person: str | None = None,
        refuse_mixing: bool = False,
    ) -> Self:
        """Make a new ledger at `path`, with a cap of `epsilon` and `delta`, or of `rho`.

        With `person`, it allows only releases bounded by that column. With `refuse_mixing`, it
        allows only releases with the same definition of neighbouring tables as its first.
        """
        cap = declare(epsilon, delta, rho)
        unit = "rho" if cap.epsilon is None else "epsilon"
        path = Path(path)
        if not path.parent.is_dir():
            raise InputError(f"cannot create {path}: there is no folder {path.parent}")
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".ledger-") as folder:
            draft = Path(folder, "draft")
            with closing(sqlite3.connect(draft)) as database, database:
                database.executescript(_DURABLE + _SCHEMA + _REFUSE_MIXING * bool(refuse_mixing))
                database.execute(
                    "INSERT INTO budget (amount, delta, unit, person) VALUES (?, ?, ?, ?)",
                    (*map(str, _amounts(cap, unit)), unit, person),
                )
            try:
                # Unlike a rename, a link never replaces a ledger that holds charges.
                os.link(draft, path)
            except FileExistsError:
                raise InputError(f"{path} already exists, and a cap cannot be changed") from None
        return cls(path)

    @property
    def cap(self) -> Privacy:
        return self._balance().cap

    @property
    def spent(self) -> Privacy:
        return self._balance().spent

    @property
    def remaining(self) -> Privacy:
        return self._balance().remaining

    @property
    def caveats(self) -> tuple[str, ...]:
        """Where the charges have different neighbours, what their sum does not show."""
        with self._transaction() as database:
            return _caveats(database)

    def history(self) -> pa.Table:
        """One row a release, oldest first."""
        with self._transaction() as database:
            unit = _read_balance(database).unit
            rows = database.execute("SELECT * FROM charges ORDER BY rowid").fetchall()
        times, descriptions, amounts, deltas, unprotected, people = (
            list(zip(*rows, strict=True)) or [()] * 6
        )
        return pa.table(
            {
                "time": pa.array(times, pa.string()),
                "release": pa.array(descriptions, pa.string()),
                unit: pa.array([float(Fraction(text)) for text in amounts], pa.float64()),
                "delta": pa.array([float(Fraction(text)) for text in deltas], pa.float64()),
                "unprotected": pa.array(unprotected, pa.string()),
                "person": pa.array(people, pa.string()),
            }
        )

    def _balance(self) -> _Balance:
        with self._transaction() as database:
            return _read_balance(database)

    @contextmanager
    def _transaction(self, kind: str = "DEFERRED") -> Iterator[sqlite3.Connection]:
        # mode=rw: a ledger that has gone missing must not come back empty.
        address = f"{self.path.as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(address, uri=True, timeout=_WAIT_SECONDS)) as database:
                database.executescript(_DURABLE)
                database.execute(f"BEGIN {kind}")
                self._check_format(database)
                yield database
                database.commit()
        except sqlite3.Error as error:
            raise InputError(f"cannot use the ledger {self.path}: {error}") from None

    def _check_format(self, database: sqlite3.Connection) -> None:
        if database.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
            raise InputError(f"{self.path} is not a ledger, or has been emptied")
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if not 1 <= version <= FORMAT_VERSION:
            raise InputError(f"{self.path} has ledger format {version}: upgrade Hushtally")
        # SQLite reads a file cut within its last page as if the rest were zeros.
        (page_size,) = database.execute("PRAGMA page_size").fetchone()
        if self.path.stat().st_size % page_size:
            raise sqlite3.DatabaseError("the file has been cut short")


@contextmanager
def paying(ledger: Ledger | None, charge: Charge) -> Iterator[list[str]]:
    """Refuses at once a charge over the budget, and records the charge when the block ends.

    The block reads the data, so an unreadable file costs nothing. Noise is drawn after it. Gives
    the release's caveats, which are logged before the charge and are complete after the block.
    """
    caveats: list[str] = []
    if ledger is None:
        yield caveats
        return

    def check(database: sqlite3.Connection) -> tuple[Fraction, Fraction]:
        balance, current = _read_balance(database), _caveats(database, charge)
        cost = _affordable_cost(balance, charge)
        if current and balance.refuses_mixing:
            raise BudgetError(
                "this ledger was created to refuse mixing, so nothing was spent. With this "
                f"release, it would carry the caveat: {' '.join(current)}"
            )
        for caveat in current:
            if caveat not in caveats:
                log.warning("%s", printable(caveat))
        caveats[:] = current
        return cost

    with ledger._transaction() as database:
        check(database)
    yield caveats
    with ledger._transaction("IMMEDIATE") as database:
        amount, delta = check(database)  # Others may have been charged meanwhile.
        now = datetime.now(UTC).isoformat(timespec="seconds")
        scope = (charge.unprotected, charge.person or "")
        database.execute(
            "INSERT INTO charges VALUES (?, ?, ?, ?, ?, ?)",
            (now, charge.description, str(amount), str(delta), *scope),
        )


def _caveats(database: sqlite3.Connection, *planned: Charge) -> tuple[str, ...]:
    kinds = database.execute("SELECT DISTINCT person, unprotected != '' FROM charges").fetchall()
    kinds += [(charge.person, bool(charge.unprotected)) for charge in planned]
    people = sorted({f"each {person or 'row'}" for person, _ in kinds})
    caveats = []
    if len(people) > 1:
        caveats.append(
            f"This ledger's charges protect different things ({'; '.join(people)}). "
            "Their sum holds only if those are the same people, one for one."
        )
    if len({has_invariants for _, has_invariants in kinds}) > 1:
        caveats.append(
            "This ledger's exact totals leave only the replacement of a person hidden. For "
            "that, each query or model costs up to twice its epsilon, or four times its rho."
        )
    return tuple(caveats)


def _affordable_cost(balance: _Balance, charge: Charge) -> tuple[Fraction, Fraction]:
    if balance.person not in (None, charge.person):
        raise BudgetError(
            f"this ledger protects whole people, named by the column {balance.person!r}: "
            "it pays only for queries that give that column as the person"
        )
    amount, delta = _amounts(charge.cost, balance.unit)
    amount_left, delta_left = _amounts(balance.remaining, balance.unit)
    if amount > amount_left or delta > delta_left:
        raise BudgetError(
            f"this release costs {_privacy(amount, delta, balance.unit)}, but the ledger has only "
            f"{balance.remaining}{' and no delta' if delta and not delta_left else ''} left. "
            "Nothing was spent."
        )
    return amount, delta


def _amounts(privacy: Privacy, unit: str) -> tuple[Fraction, Fraction]:
    amount, delta = (
        (privacy.rho, Fraction(0)) if unit == "rho" else (privacy.epsilon, privacy.delta)
    )
    if amount is None:
        raise BudgetError("this ledger counts epsilon and delta: give those in place of rho")
    return amount, delta


def _privacy(amount: Fraction, delta: Fraction, unit: str) -> Privacy:
    return Privacy(rho=amount) if unit == "rho" else Privacy(amount, delta)


def _read_balance(database: sqlite3.Connection) -> _Balance:
    budgets = database.execute("SELECT * FROM budget").fetchall()
    charges = database.execute("SELECT amount, delta, count(*) FROM charges GROUP BY 1, 2")
    try:
        ((cap_text, cap_delta_text, unit, person, *rules),) = budgets
        cap, cap_delta = Fraction(cap_text), Fraction(cap_delta_text)
        spent = spent_delta = Fraction(0)
        for amount, delta, times in charges:
            spent += Fraction(amount) * times
            spent_delta += Fraction(delta) * times
    except (TypeError, ValueError, ZeroDivisionError):
        raise sqlite3.DatabaseError("its amounts are damaged") from None
    return _Balance(
        unit,
        person,
        any(rules),
        cap=_privacy(cap, cap_delta, unit),
        spent=_privacy(spent, spent_delta, unit),
        remaining=_privacy(cap - spent, cap_delta - spent_delta, unit),
    )
