import json
import math
import random
import re
import statistics
import tomllib
from datetime import UTC, datetime

import pytest

from hushtally.client import load_metrics
from hushtally.shared.central_guarantee import yearly_guarantee
from hushtally.shared.kinds import KINDS
from hushtally.shared.yearly_cost import average_cost, yearly_demand
from hushtally.simulations.definition import Definition
from support.commands import hushtally, hushtally_sim
from support.devices import App, event
from support.reference import reference

MONTHLY = 'period = "month"\n'
THREE = "".join(event(name, 1, MONTHLY) for name in ("a", "b", "flag_c"))
SEGMENT = '[segments.os]\nvalues = ["linux", "darwin", "win32"]\n'


class Folder:
    def __init__(self, path):
        self.given, self.out = path / "given.toml", path / "planned.toml"

    def run(self, toml, options, status=0):
        self.given.write_bytes(toml if isinstance(toml, bytes) else toml.encode())
        arguments = ["--metrics", self.given, "--devices", "150k", *options.split()]
        return hushtally_sim("plan", *arguments, status=status)

    def plan(self, toml, options):
        """The rows by metric. What is written must be sound, and within any local budget."""
        answer = json.loads(self.run(toml, f"{options} --json --out {self.out}").stdout)
        hushtally("check", "--metrics", self.out)
        self.metrics = load_metrics(self.out)
        if not answer["shuffled"]:
            assert float(yearly_demand(self.metrics.values()).epsilon) <= answer["budget"]
        return {row["metric"]: row for row in answer["metrics"]}

    def describe(self, toml, options=""):
        answer = json.loads(self.run(toml, f"{options} --json").stdout)
        return {row["metric"]: row for row in answer["metrics"]}


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def any_file(seed):
    rng, tables = random.Random(seed), []
    for number, kind in enumerate(rng.sample(KINDS, 5)):
        keys = {"kind": kind, "epsilon": 1, "period": rng.choice(["day", "week", "month"])}
        keys |= {"buckets": 6} if kind == "histogram" else {}
        tables.append(Definition(f"m{number}", keys).completed(rng.choice([2, 30])).toml())
    return "\n".join(tables), rng


def test_the_developer_tool_fits_a_budget_of_16(folder):
    toml = reference("bench/developer_tool.toml").read_text()
    rows = folder.plan(toml, "--budget 16")
    assert max(row["std_error"] for row in rows.values() if row["kind"] == "boolean") <= 0.015
    assert all(row["reached"] and row["epsilon"] <= 4 for row in rows.values())
    even = re.sub(r"max_values = \d", "memoize = false", toml).replace("= 1.0", "= 0.0444")
    gains = [row["std_error"] / rows[n]["std_error"] for n, row in folder.describe(even).items()]
    assert statistics.geometric_mean(gains) ** 2 >= 30


def test_shuffled_it_fits_a_central_budget_of_1(folder):
    toml = re.sub(r"\[segments.os\]\n.*", "", reference("bench/developer_tool.toml").read_text())
    rows = folder.plan(toml, "--budget 1 --shuffled")
    assert max(row["noise_error"] for row in rows.values() if row["kind"] == "boolean") <= 0.002
    assert yearly_guarantee(folder.metrics.values()) == (pytest.approx(0.98, abs=0.02), 1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_any_file_spends_nearly_all_of_its_budget_and_no_more(folder, seed):
    toml, rng = any_file(seed)
    budget, cap = [0.5, 7, 16, 50, 130][seed], rng.choice([2, 4, 8])
    rows = folder.plan(toml, f"--budget {budget} --max-epsilon {cap}")
    assert max(row["epsilon"] for row in rows.values()) <= cap
    assert sum(map(average_cost, folder.metrics.values())) >= 0.85 * budget


def test_a_key_can_be_appended_to_a_shuffled_plan(folder, tmp_path):
    folder.plan(event("a", 1, MONTHLY), "--budget 1 --shuffled")
    with folder.out.open("a") as file:
        file.write(hushtally("keygen", "--out", tmp_path / "collector.key").stdout)
    (metric,) = load_metrics(folder.out).values()
    assert metric.crowd
    assert metric.sealing.key


def test_every_kind_can_be_planned_for_a_shuffler(folder):
    plain = [Definition(kind, {"kind": kind, "epsilon": 1, "period": "month"}) for kind in KINDS]
    rows = folder.plan(
        "\n".join(each.completed().toml() for each in plain), "--budget 2 --shuffled"
    )
    assert [name for name, row in rows.items() if not row["crowd"]] == ["vector"]
    assert 1.8 <= yearly_guarantee(folder.metrics.values()).epsilon <= 2


def test_crowds_suit_the_smallest_segment_and_shrink_once_epsilon_is_capped(folder):
    toml = SEGMENT + event("a", 1, MONTHLY) + event("b", 1, f"{MONTHLY}segments = []")
    rows = folder.plan(toml, "--budget 0.5 --shuffled --smallest-group 4%")
    assert (rows["a"]["crowd"], rows["b"]["crowd"]) == (3000, 75_000)
    rows = folder.plan(toml, "--budget 2 --shuffled --max-epsilon 1")
    assert rows["b"]["epsilon"] == 1
    assert rows["b"]["crowd"] < 20_000
    assert yearly_guarantee(folder.metrics.values()).epsilon <= 2


def test_a_crowd_that_cannot_fill_is_out_of_reach(folder):
    toml = event("a", 2, "crowd = 20000\nsample_rate = 0.1")
    assert folder.describe(toml)["a"]["remedies"] == {"devices": 200_000, "sample_rate": 0.134}
    assert "cannot fill a crowd" in folder.run(toml, "").stdout
    assert "Add --shuffled" in folder.run(toml, "--budget 16", status=1).stderr


def test_real_clients_are_refused_nothing_and_keep_within_the_plan(folder, tmp_path):
    folder.plan(any_file(2)[0], "--budget 16")
    for device in range(3):
        app = App(tmp_path / str(device), folder.out.read_text())
        app.now = datetime(2040, 1, 1, tzinfo=UTC).timestamp()
        with app.open() as client:
            for days in [25] * 14 + [15]:
                app.wait(days)
                assert not client.status().over_budget
            assert 0 < client.privacy_spent().epsilon <= 16


def test_a_large_budget_samples_nothing(folder):
    rows = folder.plan(THREE, "--budget 1000")
    assert {(row["epsilon"], row["sample_rate"]) for row in rows.values()} == {(4, 1)}


def test_weights_share_the_budget(folder):
    rows = folder.plan(THREE, "--budget 8 --weight a=4 --weight flag_*=0.5")
    costs = [row["yearly_cost"] / rows["b"]["yearly_cost"] for row in rows.values()]
    assert costs == pytest.approx([4, 1, 0.5], rel=0.02)


def test_pinned_and_retired_metrics_keep_their_keys(folder):
    kept = event("x", 0.25, MONTHLY) + event("y", 3, f"{MONTHLY}sample_rate = 0.01")
    toml = kept + event("old", 9, "retired = true") + THREE
    rows = folder.plan(toml, "--budget 12 --pin x --pin y")
    assert folder.out.read_text().startswith(toml.removesuffix(THREE))
    assert sum(row["yearly_cost"] for row in rows.values()) > 11.5, "y's spare room is used"
    assert "leaves no room" in folder.run(toml, "--budget 3 --pin x", status=1).stderr


def test_permanent_noise_stays_only_where_it_gains(folder):
    setting = '[metrics.{}]\nkind = "boolean"\nepsilon = 1\n{}\n'
    toml = setting.format("daily", "") + setting.format("monthly", MONTHLY)
    toml += setting.format("event", 'keep = "any"\nmax_values = 3\nlifetime_epsilon = 1')
    rows = folder.plan(toml, "--budget 30")
    assert [name for name, row in rows.items() if row["memoize"]] == ["daily"]
    fresh = folder.plan(toml.replace("= 1\n", "= 1\nmemoize = false\n", 1), "--budget 30")
    assert rows["daily"]["std_error"] < fresh["daily"]["std_error"] / math.sqrt(2)


def test_planning_a_plan_changes_nothing(folder):
    folder.plan(any_file(1)[0], "--budget 16")
    planned = folder.out.read_text()
    folder.plan(planned, "--budget 16 --devices 170k")
    assert folder.out.read_text() == planned
    changed = " ".join(folder.run(planned, "--budget 8").stdout.split())
    assert "5 of 5 metrics get a new version" in changed
    assert "The [budget] of 16 for each year is replaced" in changed


AWKWARD = """# The head.
[budget]  # Ours.
epsilon = 3  # Too low.
window = "day"

[metrics]
inline = { kind = "boolean", epsilon = 1, max_values = 3, period = "month" }  # One line.
dotted.kind = "boolean"
dotted.f = 0.5
dotted.p = 0.25
dotted.q = 0.75

  [metrics."a.b"]  # Indented.
  kind = "joint"
  epsilon = 1  # A guess.
  lifetime_epsilon = 3  # Für immer.
  period = "month"
  second = { kind = "boolean" }

  # About the part.
  [metrics."a.b".first]
  kind = "boolean"

# About the last.
[metrics.last]
kind = "boolean"
epsilon = 1
# The end."""


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\n")])
def test_comments_stay_in_place(folder, encoding, newline):
    folder.plan(AWKWARD.replace("\n", newline).encode(encoding), "--budget 4")
    text = folder.out.read_bytes().decode()
    assert all(comment in text for comment in re.findall("#.*", AWKWARD))
    assert f"# About the last.{newline}[metrics.last]" in text
    assert text.count("\n") == text.count(newline)
    assert tomllib.loads(text)["budget"] == {"epsilon": 4, "window": "year"}


def test_candidates_are_counted_and_found_from_another_folder(folder, tmp_path):
    (tmp_path / "names.txt").write_text("\n".join(map(str, range(3000))))
    toml = f'[metrics.s]\nkind = "string"\nepsilon = 1\n{MONTHLY}'
    usual = folder.describe(toml)["s"]["detectable_share"]
    toml += 'candidates = "names.txt"'
    assert folder.describe(toml)["s"]["detectable_share"] > 1.1 * usual
    folder.out = tmp_path / "deep/er/metrics.toml"
    folder.plan(toml, "--budget 4")
    assert (tmp_path / "names.txt").samefile(folder.metrics["s"].candidates)


def test_an_expected_population_sets_the_sampling_error(folder, tmp_path):
    (tmp_path / "rare.csv").write_text("value,count\ntrue,2\nfalse,98\n")
    toml = event("a", 20, "sample_rate = 0.01")
    row = folder.describe(toml, f"--expect a={tmp_path / 'rare.csv'}")["a"]
    assert row["std_error"] == pytest.approx(math.sqrt(0.02 * 0.98 * 0.99 / 1500), rel=1e-3)


def test_max_items_is_chosen_for_expected_sets_unless_it_is_given(folder, tmp_path):
    rows = (f"{device},p{(device + item) % 5}\n" for device in range(20) for item in range(3))
    (tmp_path / "sets.csv").write_text("device,value\n" + "".join(rows))
    toml = f'[metrics.s]\nkind = "set"\nepsilon = 1\n{MONTHLY}'
    options = f"--budget 16 --expect s={tmp_path / 'sets.csv'}"
    folder.plan(toml, options)
    assert folder.metrics["s"].mechanism.max_items == 3
    text = " ".join(folder.run(f"{toml}max_items = 1", options).stdout.split())
    assert "max_items = 1 cuts 100% of the expected sets" in text
    assert "max_items = 3 would lower" in text


def test_each_remedy_reaches_the_target(folder):
    toml = "".join(event(f"m{number}", 1, MONTHLY) for number in range(9)) + event("daily")
    remedies = folder.plan(toml, "--budget 16")["daily"]["remedies"]
    options = {
        "devices": f"--devices {remedies['devices']}",
        "weight": f"--weight daily={remedies['weight']}",
        "budget": f"--budget {remedies['budget']}",
    }
    for option in options.values():
        assert folder.plan(toml, f"--budget 16 {option}")["daily"]["reached"], option
    assert folder.plan(f'{toml}period = "{remedies["period"]}"', "--budget 16")["daily"]["reached"]


def test_the_table_shows_errors_and_then_local_before_central_costs(folder):
    text = folder.run(event("a", 2, f"{MONTHLY}crowd = 10000"), "").stdout
    assert re.search(r"^a +direct +month +2 +no +24 +10,000 +0.155\d +0.1\d+%", text, re.MULTILINE)
    assert text.index("needs no trust") < text.index("central epsilon 0.58") < text.index("collude")


def test_one_metric_needs_no_file():
    options = "--kind category --candidates 16 --devices 10k --set period=month --budget 1 --json"
    local, shuffled = (
        json.loads(hushtally_sim("plan", *options.split(), *more).stdout)["metrics"][0]
        for more in ([], ["--shuffled"])
    )
    assert (local["std_error"] / shuffled["std_error"]) ** 2 > 30


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--shuffled", 2, "--shuffled needs --budget"),
        ("--budget 0", 2, "not a number above 0"),
        ("--budget 4 --epsilon 1", 2, "--max-epsilon"),
        ("--budget 4 --metric a", 2, "plans the whole file"),
        ("--budget 4 --weight flag=2", 1, "Did you mean 'flag_c'?"),
        ("--budget 4 --weight a=0", 2, "not a number above 0"),
        ("--budget 4 --pin *", 1, "The pinned metrics can cost epsilon 36"),
        ("--budget 4 --pin a --shuffled", 1, "leave no room"),
        ("--budget 4 --out {given}", 1, "would replace"),
    ],
)
def test_bad_requests_name_their_cause(folder, options, status, message):
    assert message in folder.run(THREE, options.format(given=folder.given), status).stderr
    assert folder.given.read_text() == THREE
