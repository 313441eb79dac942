import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from fractions import Fraction

import pytest

from hushtally.aggregator.central import BudgetError, Ledger, Privacy, noise, query, topdown
from hushtally.aggregator.central.ledger import paying
from hushtally.aggregator.central.privacy import Charge
from hushtally.shared.errors import InputError
from support.reference import ROOT

TABLE = {"id": [1, 2, 3]}
SPENDER = """
import os, sys
from hushtally.aggregator.central import BudgetError, Ledger, query
try:
    while True:
        query({"id": [1]}, "count", epsilon=0.1, ledger=Ledger(sys.argv[1]))
        print("answer", flush=True)
except BudgetError:
    os._exit(0)
"""
# With so small a cache, SQLite writes to the file before the commit that never comes.
CRASHER = """
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1])
database.execute("PRAGMA cache_size = 1")
database.execute("DELETE FROM charges")
database.executemany("INSERT INTO charges VALUES ('', ?, '1', '0', '', '')", [("x" * 4000,)] * 50)
os._exit(1)
"""


def count(ledger, **budget):
    return query(TABLE, "count", ledger=ledger, **budget)


def test_three_tenths_fit_exactly_across_restarts(tmp_path):
    path = Ledger.create(tmp_path / "l", epsilon=0.3).path
    for _ in range(3):
        count(Ledger(path), epsilon=0.1)
    speck = Charge("speck", Privacy(Fraction(1, 10**12)))
    with pytest.raises(BudgetError, match="Nothing was spent"), paying(Ledger(path), speck):
        pass
    assert Ledger(path).remaining == Privacy(Fraction(0))


def test_deltas_add_up_and_are_capped(ledger):
    count(ledger, epsilon=1, delta=6e-4)
    with pytest.raises(BudgetError):
        count(ledger, epsilon=1, delta=6e-4)
    count(ledger, epsilon=1, delta=4e-4)
    count(ledger, epsilon=1)
    assert ledger.spent == Privacy(Fraction(3), Fraction(1, 1000))
    with pytest.raises(BudgetError, match="in place of rho"):
        count(ledger, rho=0.1)


def test_a_ledger_of_rho_pays_for_every_kind_of_noise(tmp_path):
    ledger = Ledger.create(tmp_path / "l", rho=1)
    count(ledger, rho=0.25)
    count(ledger, epsilon=1)
    count(ledger, epsilon=1, delta=1e-5)
    charged = ledger.history()["rho"].to_pylist()
    assert charged == pytest.approx([0.25, 0.5, 1 / (2 * 3.74**2)], rel=0.01)
    with pytest.raises(BudgetError):
        count(ledger, rho=0.25)


def test_the_charge_is_on_disk_before_noise_is_drawn(ledger, monkeypatch):
    def interrupt(scale):
        raise KeyboardInterrupt

    monkeypatch.setattr(noise, "discrete_laplace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        count(ledger, epsilon=1)
    assert Ledger(ledger.path).spent.epsilon == 1


def test_a_crash_in_mid_write_keeps_the_earlier_charges(ledger):
    count(ledger, epsilon=2)
    before = ledger.path.read_bytes()
    subprocess.run([sys.executable, "-c", CRASHER, ledger.path], check=False)
    assert ledger.path.read_bytes() != before
    assert Ledger(ledger.path).spent.epsilon == 2


def test_processes_and_threads_together_spend_exactly_the_cap(tmp_path):
    ledger = Ledger.create(tmp_path / "l", epsilon=4)

    def spend(_):
        try:
            return bool(count(ledger, epsilon=0.1))
        except BudgetError:
            return False

    command = [sys.executable, "-c", SPENDER, ledger.path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as other, ThreadPoolExecutor(4) as pool:
        assert other.stdout.readline()
        answers = 1 + sum(pool.map(spend, range(50))) + len(other.stdout.readlines())
    assert other.returncode == 0
    assert answers == len(ledger.history()) == 40


def test_the_balance_is_checked_again_after_the_table_is_read(ledger):
    with pytest.raises(BudgetError), paying(ledger, Charge("slow", Privacy(Fraction(6)))):
        count(ledger, epsilon=6)
    assert ledger.spent.epsilon == 6


def test_a_ledger_can_insist_on_whole_people(tmp_path):
    ledger = Ledger.create(tmp_path / "l", epsilon=1, person="id")
    with pytest.raises(BudgetError, match="whole people"):
        count(ledger, epsilon=1)
    count(ledger, epsilon=1, person="id")
    assert ledger.remaining.epsilon == 0


def test_a_cap_cannot_be_replaced(ledger):
    with pytest.raises(InputError, match="already exists"):
        Ledger.create(ledger.path, epsilon=100)
    assert ledger.cap.epsilon == 10
    assert list(ledger.path.parent.iterdir()) == [ledger.path]


@pytest.mark.parametrize("kept", [None, 0, 0.5, 0.999])
def test_a_lost_or_cut_ledger_refuses_and_is_not_refilled(ledger, kept):
    count(ledger, epsilon=1)
    whole = ledger.path.read_bytes()
    ledger.path.unlink()
    if kept is not None:
        ledger.path.write_bytes(whole[: int(len(whole) * kept)])
    with pytest.raises(InputError, match="ledger"):
        count(ledger, epsilon=1)
    assert ledger.path.exists() == (kept is not None)


def test_the_golden_ledger_is_read_and_a_later_format_is_not(tmp_path):
    path = shutil.copy(ROOT / "tests/golden/central/ledger-1.sqlite", tmp_path)
    ledger = Ledger(path)
    assert ledger.remaining == Privacy(Fraction(12, 5), Fraction(9, 10**6))
    history = ledger.history().to_pydict()
    assert history["release"] == ["count by plan", "topdown over county"]
    assert history["unprotected"] == ["", "the grand total"]
    count(ledger, epsilon=2.4)
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 3")
    with pytest.raises(InputError, match="upgrade"):
        Ledger(path)


def test_a_ledger_says_when_its_charges_protect_different_things(ledger):
    count(ledger, epsilon=1, person="id")
    count(ledger, epsilon=1, person="id")
    assert not ledger.caveats
    count(ledger, epsilon=1)
    assert ledger.history()["person"].to_pylist() == ["id", "id", ""]
    (caveat,) = ledger.caveats
    assert "(each id; each row)" in caveat


def test_a_ledger_says_that_exact_totals_double_the_cost_of_queries(ledger):
    topdown({"place": ["a"], "n": [5]}, ["place"], counts=["n"], epsilon=1, ledger=ledger)
    assert not ledger.caveats
    count(ledger, epsilon=1)
    (caveat,) = ledger.caveats
    assert "twice its epsilon" in caveat


def test_a_caveat_is_logged_before_the_charge(ledger, caplog):
    count(ledger, epsilon=1, person="id")
    with paying(ledger, Charge("by row", Privacy(Fraction(1)))) as caveats:
        assert "each id; each row" in caplog.text
        assert ledger.spent.epsilon == 1
        topdown({"place": ["a"], "n": [5]}, ["place"], counts=["n"], epsilon=1, ledger=ledger)
    assert tuple(caveats) == ledger.caveats
    assert len(caveats) == 2


def test_a_ledger_can_refuse_mixing(tmp_path):
    made = Ledger.create(tmp_path / "made", epsilon=5, refuse_mixing=True)
    count(made, epsilon=1, person="id")
    stored = Ledger(shutil.copy(ROOT / "tests/golden/central/ledger-2.sqlite", tmp_path))
    for ledger in (made, stored):
        with pytest.raises(BudgetError, match="refuse mixing"):
            count(ledger, epsilon=1)
        with pytest.raises(BudgetError, match="refuse mixing"):
            topdown({"place": ["a"], "n": [5]}, ["place"], counts=["n"], epsilon=1, ledger=ledger)
        count(ledger, epsilon=1, person="id")
        assert (ledger.spent.epsilon, ledger.caveats) == (2, ())


def test_a_charge_is_synced_as_the_clients_is(ledger, monkeypatch):
    statements, connect = [], sqlite3.connect

    def traced(*arguments, **settings):
        database = connect(*arguments, **settings)
        database.set_trace_callback(statements.append)
        return database

    monkeypatch.setattr(sqlite3, "connect", traced)
    count(ledger, epsilon=1)
    before_charge = "".join(statements[: statements.index("BEGIN IMMEDIATE")][-2:])
    assert "synchronous = EXTRA" in before_charge
    assert "fullfsync = ON" in before_charge
