import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from hushtally.aggregator.central import Ledger, Model
from support.commands import hushtally


def central(line, status=0):
    return hushtally("central", *line.split(), status=status)


def saved(name):
    return json.loads(Path(name).read_text())


@pytest.fixture(autouse=True)
def people(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"{n},{'paid' if n % 4 else 'free'},{n % 80},{n % 80 >= 40}" for n in range(800)]
    Path("people.csv").write_text("\n".join(["id,plan,age,old", *rows]))
    return Ledger.create("people.csv.ledger", epsilon=1000, delta=1e-4)


def test_help_warns_of_raw_data_and_each_command_has_an_example():
    assert "RAW" in central("--help").stdout
    for name in (
        "ledger",
        "ledger create",
        "ledger show",
        "query",
        "topdown",
        "train",
        "predict",
        "account",
    ):
        assert f"hushtally central {name}" in central(f"{name} --help").stdout


def test_a_query_is_charged_to_the_ledger_beside_its_table():
    Path("plans.txt").write_text("free\npaid\n")
    central(
        "query people.csv count --by plan=@plans.txt --where age=0..39 --epsilon 900 --out a.json"
    )
    answer = saved("a.json")
    assert [(row["plan"], row["estimate"]) for row in answer["rows"]] == [
        ("free", 100),
        ("paid", 300),
    ]
    assert (answer["epsilon"], answer["neighbours"]) == (900, "add or remove one person")
    refused = central("query people.csv count --epsilon 101", status=1)
    assert not refused.stdout
    assert "Nothing was spent" in refused.stderr
    shown = central("ledger show people.csv.ledger").stdout
    assert "count by plan where age" in shown
    assert "Left: epsilon 100, delta 0.0001." in shown


def test_a_range_of_keys_keeps_its_leading_zeros():
    Path("months.csv").write_text("month\n09\n10\n")
    central("query months.csv count --by month=09..10 --epsilon 900 --no-ledger --out a.json")
    assert [row["estimate"] for row in saved("a.json")["rows"]] == [1, 1]


def test_keys_may_mix_ranges_and_single_values():
    central("query people.csv count --where age=0..9,40,70..79 --epsilon 900 --out a.json")
    assert saved("a.json")["rows"][0]["estimate"] == 210


def test_a_misnamed_table_is_not_taken_for_a_missing_ledger():
    assert "cannot read pople.csv" in central("query pople.csv count --epsilon 1", 1).stderr


def test_a_ledgers_caveats_are_shown():
    central("query people.csv count --epsilon 1")
    assert "each id; each row" in central("query people.csv count --epsilon 1 --person id").stderr
    assert "each id; each row" in central("ledger show people.csv.ledger").stderr


def test_a_table_without_a_ledger_needs_one_or_the_flag():
    Path("other.csv").write_text("x\n1\n")
    assert "ledger create" in central("query other.csv count --epsilon 1", status=1).stderr
    assert "No ledger" in central("query other.csv count --epsilon 1 --no-ledger").stderr
    central("ledger create other.csv.ledger --rho 0.5")
    assert "Left: rho 0." in central("query other.csv max x --bounds 0 5 --rho 0.5").stderr


def test_messages_are_the_same_whatever_the_rows():
    Path("odd.csv").write_bytes(b'id,plan,age,old\n1,\xff,NaN\n2,"x,1e999,,,,\n')
    line = "mean age --bounds 0 9 --by plan=free --person id --epsilon 1 --no-ledger"
    odd, clean = (central(f"query {name}.csv {line}").stderr for name in ("odd", "people"))
    # On a loaded machine a progress line may come first.
    odd, clean = (re.sub(r"Reading: [\d:]+\n", "", text) for text in (odd, clean))
    assert odd == clean


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--out people.csv", 1, "would replace"),
        ("--out a.docx", 1, "must end in"),
        ("--out people.csv/a.csv", 1, "people.csv/a.csv"),
        ("--by plan", 2, "list the keys"),
        ("--where age>65", 2, "as in age=65..120"),
        ("--where age>=65", 2, "as in age=65..120"),
        ("--where age=1,9..5", 2, "low to high"),
        ("--by age=1..99999999999", 2, "at most 1,000,000"),
        ("--by plan=@absent.txt", 2, "absent.txt"),
        ("--delta nan", 1, "delta must be"),
        ("--encoding none", 1, "no text encoding"),
    ],
)
def test_bad_options_cost_nothing(people, options, status, message):
    assert message in central(f"query people.csv count --epsilon 1 {options}", status).stderr
    assert not len(people.history())


def test_account_prices_flags_a_plan_and_rho_and_finds_noise():
    def found(options, column="epsilon"):
        central(f"account {options} --out a.json")
        return {row["method"]: row[column] for row in saved("a.json")["rows"]}

    epsilons = found("--epsilon-each 0.1 --steps 1000")
    assert (epsilons["basic"], round(epsilons["tight"], 2)) == (100, 19.34)
    half = '[[steps]]\nmechanism = "discrete-laplace"\nnoise_multiplier = 10\ncount = 500\n'
    Path("plan.toml").write_text(half * 2)
    assert found("--plan plan.toml") == pytest.approx(epsilons, rel=1e-4)
    assert found("--rho 0.5") == {"renyi": pytest.approx(5.2215, abs=1e-3)}
    noise = found("--target-epsilon 1 --delta 1e-5 --method tight", "noise_multiplier")
    assert noise == {"tight": pytest.approx(3.7306, abs=1e-3)}
    Path("plan.toml").write_text(half.replace("count", "cont"))
    assert "count" in central("account --plan plan.toml", status=1).stderr
    central("account --rho 1 --steps 2", status=2)


def test_topdown_counts_people_in_public_places(people):
    Path("plans.csv").write_text("plan\nfree\npaid\n")
    options = "--places plans.csv --by old=true,false --invariant plan --epsilon 1 --delta 1e-6"
    result = central(f"topdown people.csv --levels plan {options} --out a.json")
    assert [row["all_groups"] for row in saved("a.json")["rows"]] == [800, 200, 600, 0]
    assert "NOT protected: the grand total and each plan's" in result.stderr
    assert people.spent.epsilon == 1


def test_a_trained_model_predicts(seeded, people):
    inputs = "--number age 0 80 --category plan=free,paid --sampling-rate 0.2"
    budget = "--epsilon 3 --delta 1e-5"
    central(f"train people.csv --label old --classes true,false {inputs} {budget} --out m.json")
    Path("new.csv").write_text("plan,age\nfree,75\npaid,5\n")
    central("predict m.json new.csv --out p.json")
    assert [row["prediction"] for row in saved("p.json")["rows"]] == ["true", "false"]
    assert people.spent.epsilon == 3


def test_every_form_of_a_release_carries_the_caveat():
    central("ledger create mixed.ledger --rho 1000")
    count = "query people.csv count --epsilon 1 --ledger mixed.ledger"
    central(f"{count} --person id --out clean.csv")
    assert "caveat" not in Path("clean.csv").read_text()
    mixed = central(count)
    assert mixed.stdout.count("each id; each row") == mixed.stderr.count("each id; each row") == 1
    for name in ("a.csv", "a.json", "a.parquet"):
        central(f"{count} --out {name}")
        assert b"each id; each row" in Path(name).read_bytes()
    Path("places.csv").write_text("place,n\na,5\n")
    central(
        "topdown places.csv --levels place --counts n --rho 1 --ledger mixed.ledger --out b.json"
    )
    assert len(json.loads(Path("b.json").read_text())["caveats"]) == 2
    central(
        "train people.csv --label plan --classes free,paid --number age 0 99 --epochs 1 "
        "--epsilon 1 --delta 1e-6 --ledger mixed.ledger --out model.json"
    )
    assert Model.load("model.json").caveats == Ledger("mixed.ledger").caveats


@pytest.mark.skipif(os.name == "nt", reason="Arguments are bytes only on POSIX.")
@pytest.mark.parametrize(("encoding", "said"), [("utf-8", "Zürich,2,"), ("latin-1", "not UTF-8")])
def test_keys_under_an_ascii_locale_match_or_are_refused(encoding, said):
    Path("cities.csv").write_text("Städte\nZürich\nZürich\nBern\n", encoding="utf-8")
    line = "central query cities.csv count --by Städte=Zürich,Bern --epsilon 99 --no-ledger"
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "hushtally.aggregator",
            *line.encode(encoding).split(),
            "--out=o.csv",
        ],
        env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
        capture_output=True,
    )
    assert said in (done.stderr if done.returncode else Path("o.csv").read_bytes()).decode()
