import json
import statistics
from datetime import date

import pytest

from hushtally.client.sampling import is_sampled
from hushtally.shared.arithmetic import exact
from hushtally.shared.yearly_cost import yearly_demand
from hushtally.simulations.planning.document import MetricsDocument
from hushtally.simulations.planning.whole_file import FileGoal, FilePlanner
from support.commands import hushtally, hushtally_sim
from support.devices import event

MONTHLY = 'period = "month"\n'
BUDGET = '[budget]\nepsilon = 16\nwindow = "year"\n'
ADDED = event("added", 1, MONTHLY)


def flags(prefix, count, epsilon, rate):
    keys = f"{MONTHLY}sample_rate = {rate}\n"
    return "".join(event(f"{prefix}{number}", epsilon, keys) for number in range(count))


# Two answers a year at 3.73, and three at 2.84.
COSTLY, CHEAP = flags("a", 4, 3.73, 0.0416), flags("b", 8, 2.84, 0.0312)
SHIPPED = BUDGET + COSTLY + CHEAP


def read(toml):
    return MetricsDocument.parse(toml, "metrics.toml")


def plan(toml, budget=16, **goal):
    metrics = FilePlanner(read(toml), FileGoal(150_000, budget, **goal), {}).plan().metrics()
    assert yearly_demand(metrics.values()).epsilon <= exact(budget)
    return metrics


def refused_after_update(old, new, devices=150):
    """The fraction of answers from October on, for devices that update in July."""
    refused = []
    for device in range(devices):
        spent = 0
        for month in range(1, 13):
            for metric in (old if month < 7 else new).values():
                if is_sampled(metric, date(2031, month, 1), device.to_bytes(32)):
                    fits = spent + exact(metric.epsilon) <= 16
                    spent += fits * exact(metric.epsilon)
                    refused += [not fits] * (month >= 10)
    return statistics.mean(refused)


def changed(old, new):
    return {name for name in old if name in new and old[name].fingerprint != new[name].fingerprint}


@pytest.mark.parametrize(
    "edited",
    [
        SHIPPED + ADDED,
        SHIPPED + flags("copy", 1, 2.84, 0.0312),
        SHIPPED + flags("guess", 1, 1, 0.01),
        BUDGET + flags("a", 3, 3.73, 0.0416) + CHEAP,
    ],
    ids=["added", "copied", "with_a_rate", "removed"],
)
def test_devices_that_update_in_july_are_not_refused(edited):
    old, new = read(SHIPPED).metrics(), plan(edited)
    assert refused_after_update(old, new) <= 0.01
    assert {metric.epsilon for metric in new.values()} == {3.73, 2.84}
    assert len(changed(old, new)) <= 4
    assert min(metric.sample_rate for metric in new.values()) > 0.02


def test_a_free_plan_would_be_refused():
    old, new = read(SHIPPED).metrics(), plan(SHIPPED + ADDED, from_scratch=True)
    assert refused_after_update(old, new) > 0.05


def test_unsampled_permanent_and_pinned_metrics_keep_their_versions():
    panel = '[metrics.panel]\nkind = "boolean"\nepsilon = 1\nsample_rate = 0.5\n'
    shipped = COSTLY + CHEAP + event("all", 1.5, MONTHLY) + panel
    old = read(shipped).metrics()
    budget = float(yearly_demand(old.values()).epsilon)
    table = BUDGET.replace("16", str(budget))
    new = plan(table + ADDED + shipped, budget, pinned=frozenset({"a0", "b0"}))
    assert 0 < len(changed(old, new)) <= 4
    assert not changed(old, new) & {"all", "panel", "a0", "b0"}


def test_the_delta_that_devices_may_have_spent_stays_in_the_budget():
    shipped = BUDGET + "delta = 1e-5\n" + COSTLY + CHEAP
    assert plan(shipped + ADDED)["added"].budget.delta == 1e-5


def test_an_added_metric_takes_its_weight():
    plain, heavy = (plan(SHIPPED + ADDED, weights={"added": w})["added"] for w in (1, 3))
    assert heavy.sample_rate > 1.5 * plain.sample_rate


def test_plan_says_what_it_did_and_check_agrees(tmp_path):
    shipped, edited, out = (tmp_path / f"{name}.toml" for name in ("shipped", "edited", "out"))
    shipped.write_text(SHIPPED)
    edited.write_text(SHIPPED + ADDED)

    def run(*more, status):
        options = "--metrics", edited, "--devices", "150k", "--budget", "16", "--out", out
        text = hushtally_sim("plan", *options, *more).stdout
        text += hushtally("check", "--metrics", out, "--metrics", shipped, status=status).stdout
        return " ".join(text.split())

    assert "Taken as added since the earlier plan: added." in run(status=0)
    text = run("--from-scratch", status=1)
    assert "planned from scratch, since --from-scratch is given" in text
    assert "without --from-scratch" in text


def test_while_epsilons_are_kept_only_remedies_that_work_are_named(tmp_path):
    (tmp_path / "m.toml").write_text(SHIPPED)

    def row(*more):
        options = "--metrics", tmp_path / "m.toml", "--devices", "150k", "--budget", "16"
        text = hushtally_sim("plan", *options, "--detect", "1.5%", "--json", *more).stdout
        return json.loads(text)["metrics"][0]

    remedies = row()["remedies"]
    assert set(remedies) == {"devices"}
    assert row("--devices", remedies["devices"])["reached"]


def test_a_period_that_is_not_sampled_yet_is_named(tmp_path):
    (tmp_path / "m.toml").write_text(SHIPPED + event("daily"))
    options = "--metrics", tmp_path / "m.toml", "--devices", "150k", "--budget", "16"
    text = " ".join(hushtally_sim("plan", *options).stdout.split())
    assert "No sampled metric has the period and delta of daily" in text
    assert "Even so, the [budget] would refuse" in text
