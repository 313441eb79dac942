import json
import math
import re
import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushtally.aggregator import decode
from hushtally.client import load_metrics
from hushtally.shared.kinds import KINDS
from hushtally.simulations.definition import Definition, one_for_each_mechanism, toml_value
from hushtally.simulations.mechanisms import made_up_texts
from hushtally.simulations.planning.detection import POWER
from hushtally.simulations.planning.privacy import belief_after, shuffled
from hushtally.simulations.population_spec import PopulationSpec
from hushtally.simulations.tallies import draw_sampled_tally
from hushtally.simulations.trials.sweep import run_sweep
from support.commands import hushtally_sim
from support.devices import App
from support.metrics import define_metric
from support.numeric import simulator_of
from support.reference import ROOT
from support.text import rows_by_value

BOOLEAN = ["--kind", "boolean"]


def plan(*arguments):
    return json.loads(hushtally_sim("plan", *arguments, "--json").stdout)


def words(*arguments):
    return " ".join(hushtally_sim("plan", *arguments).stdout.split())


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_gets_a_block_that_loads(tmp_path, kind):
    text = hushtally_sim("plan", "--kind", kind, "--devices", "200k", "--epsilon", 2).stdout
    named = re.search(r"^choice +(\w+)", text, re.MULTILINE)[1]
    block = next(part for part in text.split("\n\n") if part.startswith("[metrics."))
    (tmp_path / "metrics.toml").write_text(f'{block}\nmechanism = "{named}"')
    metric = load_metrics(tmp_path / "metrics.toml")["my_metric"]
    assert (metric.kind, metric.epsilon) == (kind, 2)


@pytest.mark.parametrize(
    ("kind", "flag", "figure"),
    [("category", "--detect", "detectable_share"), ("number", "--error", "std_error")],
)
def test_any_two_give_the_third(kind, flag, figure):
    target = plan("--kind", kind, "--devices", "200,000", "--epsilon", 1.5)[figure] * 1.0001
    assert plan("--kind", kind, "--epsilon", 1.5, flag, target)["devices"] == 200_000
    assert plan("--kind", kind, "--devices", "2e5", flag, target)["epsilon"] == 1.5


def test_the_guides_table_is_what_plan_says():
    guide = (ROOT / "docs/how-to/plan.md").read_text(encoding="utf-8")
    rows = re.findall(r"`(--.*)` \| [\d,]+ \| ([\d,]+) \|", guide)
    assert len(rows) >= len(KINDS)
    for options, devices in rows:
        planned = plan(*options.split(), "--epsilon", 2)["devices"]
        assert planned == pytest.approx(int(devices.replace(",", "")), rel=0.1), options


def test_the_search_respects_given_keys_and_the_limit_on_size():
    asked = ["--devices", "1M", "--epsilon", 2]
    small = plan(*asked, "--max-bytes", 4)
    assert max(each["report_bytes"] for each in [small, *small["runners_up"]]) <= 4
    kept = plan(*asked, "--set", "mechanism=rappor", "--set", "bits=24")
    assert {each["report_bytes"] for each in [kept, *kept["runners_up"]]} == {3}
    assert plan(*asked)["setting"] == {}, "the defaults win a near tie"


def test_many_candidates_are_planned_for():
    answer = plan("--devices", "200k", "--detect", "1%", "--candidates", "100k")
    assert answer["candidates"] == 100_000
    assert answer["detectable_share"] <= 0.01
    assert answer["epsilon"] > plan("--devices", "200k", "--detect", "1%")["epsilon"]


@pytest.mark.parametrize(
    "definition",
    [
        *one_for_each_mechanism(),
        Definition("short", {"kind": "discovery", "max_length": 4}),
        Definition("line", {"kind": "vector", "dimensions": 1}).completed(),
    ],
    ids=lambda definition: definition.name,
)
def test_made_up_values_are_distinct(definition):
    values = PopulationSpec(candidates=1000).distribution(definition.metric()).values
    assert len(set(values)) == len(values) >= 2


def test_each_remedy_for_a_goal_out_of_reach_does_reach_it():
    asked = [*BOOLEAN, "--detect", "2%"]
    answer = plan(*asked, "--devices", 10_000, "--epsilon", 1)
    assert (answer["reached"], answer["toml"]) == (False, None)
    assert len(answer["remedies"]) == 3
    for remedy in answer["remedies"]:
        scale = [f"--{name}={remedy[name]}" for name in ("devices", "epsilon", "periods")]
        assert plan(*asked, *scale)["reached"]
    assert words(*asked, "--devices", 10_000, "--epsilon", 1).startswith("Out of reach")


def test_a_population_and_a_file_of_candidates(tmp_path):
    (tmp_path / "people.csv").write_text("value,count\na,70000\nb,29990\nc,10\n")
    (tmp_path / "names.txt").write_text("b\nc\nd\ne\n")
    (tmp_path / "metrics.toml").write_text(
        '[metrics.m]\nkind = "string"\nmechanism = "rappor"\nepsilon = 2\ncandidates = "names.txt"'
    )
    people = ["--population", tmp_path / "people.csv"]
    answer = plan(*people, "--kind", "category", "--epsilon", 2)
    assert answer["devices"] == 100_000
    assert answer["detectable_values"] == {"values": 2, "share": pytest.approx(0.9999)}
    assert tomllib.loads(answer["toml"])["metrics"]["my_metric"]["values"] == ["a", "b", "c"]
    misfit = hushtally_sim("plan", *people, *BOOLEAN, "--epsilon", 2).stderr
    assert "100% of the population holds values that the metric does not, such as 'a'" in misfit
    for named in (
        ["--metrics", tmp_path / "metrics.toml", "--metric", "m"],
        ["--candidates", tmp_path / "names.txt", "--epsilon", 2],
    ):
        answer = plan(*people, *named)
        assert (answer["candidates"], answer["detectable_values"]["values"]) == (4, 1)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--devices 1000", 2, "Give two of"),
        ("--devices 200.000 --epsilon 1", 2, "not a whole number"),
        ("--devices 1000 --epsilon nan", 2, "not a number above 0"),
        ("--devices 1000 --epsilon 99", 1, "epsilon"),
        ("--devices 1000 --detect 5", 2, "Did you mean 5%?"),
        ("--devices 1000 --detect 1% --kind number", 2, "give --error"),
        ("--devices 1000 --epsilon 1 --set bitz=8", 1, "bits"),
        ("--devices 1000 --epsilon 1 --kind vector --max-bytes 1", 1, "smallest report"),
        ("--devices 1000 --epsilon 1 --candidates absent.txt", 1, "absent.txt: cannot be read"),
    ],
)
def test_bad_requests_name_their_cause(arguments, status, message):
    assert message in hushtally_sim("plan", *arguments.split(), status=status).stderr


def test_the_yearly_cost_is_what_a_real_client_is_charged(tmp_path):
    toml = '[metrics.s]\nkind = "string"\nepsilon = 0.1\nmax_values = 3\n'
    toml += '[metrics.b]\nkind = "boolean"\nepsilon = 1\n'
    toml += '[metrics.e]\nkind = "boolean"\nepsilon = 0.5\nmemoize = false\nperiod = "month"\n'
    app = App(tmp_path, toml)
    for _ in range(12):
        app.run()
        app.wait(31)
    app.wait(-31)
    with app.open() as client:
        spent = client.privacy_spent()
    cost = plan("--metrics", app.metrics_file)["yearly_cost"]
    assert {each["metric"]: each["epsilon"] for each in cost["metrics"]} == spent.by_metric
    assert cost["epsilon"] == pytest.approx(12.6)
    assert "same pattern of repeats" in words("--metrics", app.metrics_file)


def test_beliefs_are_rounded_toward_less_privacy():
    assert belief_after(0.5, math.log(3)) == pytest.approx(0.75)
    assert "a belief of 50% to 73.2%" in words(*BOOLEAN, "--devices", 1000, "--epsilon", 1)


def test_shuffling_is_shown_only_where_it_gains():
    metric = define_metric("m", kind="boolean", epsilon=4)
    assert shuffled(metric, 100_000) == (pytest.approx(0.17, abs=0.002), 1e-6)
    assert shuffled(metric, 500) is None
    assert shuffled(Definition("m", {"kind": "vector"}).completed().metric(), 10**9) is None
    assert "hypothetical" in words(*BOOLEAN, "--devices", "100k", "--epsilon", 4)
    assert "does not apply" in words(*BOOLEAN, "--devices", 500, "--epsilon", 4)
    crowded = words(*BOOLEAN, "--devices", 5000, "--epsilon", 4, "--set", "crowd=10000")
    assert "crowd of 10,000, one period's reports have a central epsilon of 0.60" in crowded
    assert "cannot fill that crowd" in crowded


def simulated_over_predicted(definition, population, trials, **setting):
    axes = {name: [value] for name, value in setting.items()}
    (row,) = run_sweep(definition, population, axes, trials, seed=1, jobs=1).table.to_pylist()
    return row["unbiased_error"] / row["predicted_error"]


@pytest.mark.parametrize(
    "setting",
    [
        {"epsilon": 1, "devices": 10**5, "cohorts": 32},
        {"epsilon": 2, "devices": 10**5, "cohorts": 32, "periods": 30},
        {"epsilon": 4, "devices": 10**6, "bits": 16, "cohorts": 32},
        {"epsilon": 2, "devices": 10**6, "hashes": 2, "cohorts": 16},
        {"epsilon": 2, "devices": 10**6, "mechanism": "cms", "bits": 64, "hashes": 64},
        {"epsilon": 2, "devices": 10**6, "mechanism": "hcms", "bits": 64, "hashes": 64},
    ],
)
def test_predicted_error_of_strings_is_within_a_tenth(setting):
    definition, population = Definition("m", {"kind": "string"}), PopulationSpec(candidates=1000)
    assert simulated_over_predicted(definition, population, 1, **setting) == pytest.approx(
        1, abs=0.1
    )


@pytest.mark.parametrize("mechanism", ["direct", "unary"])
@pytest.mark.parametrize(("epsilon", "periods"), [(0.5, 1), (2, 30), (6, 1)])
def test_predicted_error_of_categories_is_within_a_tenth(mechanism, epsilon, periods):
    definition = Definition("m", {"kind": "category", "mechanism": mechanism}).completed(1000)
    setting = {"epsilon": epsilon, "periods": periods, "devices": 10**6}
    ratio = simulated_over_predicted(definition, PopulationSpec("uniform"), 1, **setting)
    assert ratio == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("options", "devices", "value"),
    [
        ("--kind category --candidates 20 --epsilon 1", 100_000, "v2"),
        # In these, only a few reports count toward the value.
        ("--kind category --candidates 100 --epsilon 8 --set mechanism=direct", 2000, "v2"),
        ("--kind set --epsilon 4 --set sample_rate=0.01 --set cohorts=16", 150_000, ["v2"]),
    ],
)
def test_a_detectable_share_is_detected_even_if_it_stands_alone(options, devices, value):
    answer = plan(*options.split(), "--devices", devices)
    metric = define_metric("m", **tomllib.loads(answer["toml"])["metrics"]["my_metric"])
    simulator = simulator_of(metric, [None, value])
    candidates = made_up_texts(100) if metric.kind == "set" else None
    rng = np.random.default_rng(0)

    def rate(share, trials):
        counts = np.rint(devices * np.array([1 - share, share])).astype(int)
        tallies = (draw_sampled_tally(simulator, counts, rng) for _ in range(trials))
        rows = (rows_by_value(decode(each, candidates))["v2"] for each in tallies)
        return np.mean([row["detected"] for row in rows])

    assert rate(answer["detectable_share"], 20) >= POWER - 0.1
    assert rate(answer["detectable_share"] / 3, 7) < 0.3


@given(st.dictionaries(st.text(), st.lists(st.text() | st.booleans() | st.integers(0, 9))))
def test_any_keys_survive_being_written_as_toml(keys):
    assert tomllib.loads(f"keys = {toml_value(keys)}")["keys"] == keys
