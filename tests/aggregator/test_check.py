import json
from datetime import UTC, datetime

import pytest

from support.commands import hushtally
from support.devices import App, event

NEW_YEAR = datetime(2040, 1, 1, 12, tzinfo=UTC).timestamp()
MONTHLY = 'period = "month"\n'
THEME = '[metrics.theme]\nkind = "category"\nvalues = ["a", "b"]\nepsilon = 1\nmax_values = 2\n'


def budget(epsilon, window="year"):
    return f'\n[budget]\nepsilon = {epsilon}\nwindow = "{window}"\n'


@pytest.fixture
def check(tmp_path):
    def run(*files, status, as_json=True):
        arguments = ["--json"] * as_json
        for number, toml in enumerate(files):
            (tmp_path / f"{number}.toml").write_text(toml)
            arguments += ["--metrics", tmp_path / f"{number}.toml"]
        text = hushtally("check", *arguments, status=status).stdout
        return json.loads(text) if as_json else " ".join(text.split())

    return run


def named(report, code):
    return {name for lint in report["lints"] if lint["code"] == code for name in lint["metrics"]}


def test_a_sound_file_passes_with_its_yearly_cost(check):
    toml = THEME + event("crashed", 1, MONTHLY) + event("old", 9, "retired = true") + budget(16)
    text = check(toml, status=0, as_json=False)
    assert "In all: epsilon 16." in text
    assert text.endswith("No traps.")
    assert check(event("old", 9, "retired = true") + budget(1), status=0)["lints"] == []


@pytest.mark.parametrize(
    ("limit", "window"), [(40, "year"), (33, "month"), (8, "week"), (1, "day")]
)
def test_it_names_the_metrics_that_a_real_client_loses(tmp_path, check, limit, window):
    toml = event("first", 0.75, "priority = 1") + event("second", 0.5) + event("cheap", 0.001)
    toml += event("monthly", 0.125, f"{MONTHLY}priority = 2") + budget(limit, window)
    app = App(tmp_path / "app", toml)
    app.now = NEW_YEAR
    with app.open() as client:
        for days in [25] * 14 + [15]:
            app.wait(days)
            spent = client.privacy_spent().by_metric
    whole = {"first": 274.5, "second": 183, "cheap": 0.366, "monthly": 1.5}
    lost = {name for name in whole if spent.get(name) != whole[name]}
    assert named(check(toml, status=1), "silenced") == lost != set()


@pytest.mark.parametrize(
    ("toml", "status", "words"),
    [
        (event("a") + budget(40), 1, "326 of 366 days, first on 10 February"),
        (THEME + budget(3), 1, "theme: It could never be sent"),
        (event("a", 1, MONTHLY) + budget(30, "lifetime"), 1, "after 2.5 years"),
        (event("a", 1, MONTHLY) + budget(600, "lifetime"), 0, "after 50.0 years"),
        (THEME + budget(4, "lifetime"), 0, "No traps"),
        (THEME + event("z") + budget(4, "day"), 0, "first reports are missing"),
        (event("a", 1, MONTHLY) + event("b", 1, MONTHLY) + budget(1, "day"), 1, "only once in a"),
        (event("a", 4, f"{MONTHLY}sample_rate = 0.333") + budget(16), 0, "In all: epsilon 16."),
        (event("a", 4, f"{MONTHLY}sample_rate = 0.26") + budget(15), 1, "can cost epsilon 16"),
        ('[metrics.a]\nkind = "boolean"\nepsilon = 1\nkeep = "any"', 1, "Set memoize = false"),
        (THEME + 'keep = "sample"', 0, "Consider memoize = false"),
        (event("a", 2, f"{MONTHLY}crowd = 10000"), 0, "central epsilon 0.58"),
        (event("a", 2, "crowd = 10000"), 0, "hushtally keygen"),
        (
            '[metrics.v]\nkind = "vector"\ndimensions = 1\nmax_norm = 1\nepsilon = 1\ndelta = 1e-6'
            + budget(1000),
            1,
            "costs epsilon 1 and delta 1e-06",
        ),
    ],
)
def test_traps_fail_and_warnings_pass(check, toml, status, words):
    assert words in check(toml, status=status, as_json=False)


def test_an_edit_costs_what_a_real_client_pays_at_the_update(tmp_path, check):
    wide = THEME.replace("theme", "wide")
    old = THEME + wide + event("same") + event("sharper") + event("gone")
    new = THEME.replace('"b"', '"b", "c"') + wide.replace("max_values = 2", "max_values = 3")
    new += event("same", 1, 'description = "x"') + event("sharper", 2) + event("added", 0.5)
    edits = check(new, old, status=0)["edits"]
    assert {edit["metric"]: (edit["change"], *edit["keys"]) for edit in edits} == {
        "theme": ("new version", "values"),
        "wide": ("edited", "max_values"),
        "sharper": ("new version", "epsilon"),
        "added": ("added",),
        "gone": ("removed",),
    }
    app, spent = App(tmp_path / "app", old), []
    for toml in (old, new):
        app.declare(toml)
        with app.open() as client:
            spent.append(client.privacy_spent().epsilon)
        app.wait()
    assert sum(edit["epsilon"] for edit in edits) == spent[1] - spent[0] - 1, "same pays its day"
    assert "no metric is new" in check(old, old, status=0, as_json=False)


@pytest.mark.parametrize(
    ("items", "edit"), [('values = ["a", "b"]', "max_items"), ("", "max_items"), ("", "cohorts")]
)
def test_an_edit_of_a_set_names_its_key(check, items, edit):
    old = f'[metrics.s]\nkind = "set"\nepsilon = 2\n{items}\nmax_items = 2\n'
    new = old.replace("items = 2", "items = 3") if edit == "max_items" else f"{old}cohorts = 8"
    assert [each["keys"] for each in check(new, old, status=0)["edits"]] == [[edit]]


def test_a_changed_metric_that_no_longer_fits_is_a_trap(check):
    old = THEME + budget(6, "lifetime")
    new = old.replace('"b"', '"b", "c"')
    assert check(new, status=0)["ok"]
    assert named(check(new, old, status=1), "update_silenced") == {"theme"}
    assert check(new.replace("= 6", "= 8"), old, status=0)["ok"]


@pytest.mark.parametrize(("send", "status"), [("after_period", 0), ("now", 1)])
def test_a_new_version_fits_an_exact_budget_if_the_old_period_is_refunded(check, send, status):
    theme = f'[metrics.t]\nkind = "category"\nvalues = ["a"]\nepsilon = 1\nsend = "{send}"\n'
    old = f"{theme}memoize = false\n{MONTHLY}" + budget(12)
    assert check(old.replace('"a"', '"a", "b"'), old, status=status)["ok"] is not bool(status)


@pytest.mark.parametrize(
    ("old", "new", "refund"),
    [("", "", 1), ('send = "now"', "", 0), ("", 'send = "now"', 1), (MONTHLY, "", 0)],
)
def test_it_states_the_refund_that_a_real_client_gets(tmp_path, check, old, new, refund):
    files = event("m", 1, old), event("m", 2, new)
    app = App(tmp_path / "app", files[0])
    app.run()
    app.declare(files[1])
    (edit,) = check(*files[::-1], status=0)["edits"]
    assert (edit["epsilon"], edit["refund"]) == (2, refund)
    assert app.open().privacy_spent().epsilon == 1 + 2 - refund
    assert ("gets back up to 1 " in check(*files[::-1], status=0, as_json=False)) == bool(refund)


def test_an_update_that_needs_a_refund_which_the_first_release_loses_gets_a_warning(check):
    def lints(limit, more=""):
        old = event("m", 1, MONTHLY) + more + budget(limit)
        new = old.replace("= 1", "= 0.99", 1)
        return [(each["severity"], each["code"]) for each in check(new, old, status=0)["lints"]]

    assert lints(12) == [("warning", "update_silenced")]
    assert lints(13) == lints(24, event("later", 1, f'{MONTHLY}send = "after_run"')) == []


def test_an_update_that_fits_at_both_ends_of_the_year_but_not_between_is_a_trap(check):
    old = event("daily", 1) + event("monthly", 1, MONTHLY) + budget(423)
    new = event("daily", 0.5) + event("monthly", 20, MONTHLY) + budget(423)
    # On 31 January: 30 old days, 336 new ones and 12 new months cost 438.
    assert named(check(new, old, status=1), "update_silenced")
    assert check(new.replace("423", "437.9"), old, status=1)
    assert check(new.replace("423", "438"), old, status=0)["ok"]


def test_an_update_of_sampled_metrics(check):
    sampled = event("a", 4, f"{MONTHLY}sample_rate = 0.333") + budget(16)
    assert check(sampled, sampled, status=0)["lints"] == []
    (warning,) = check(sampled, sampled.replace("0.333", "0.3"), status=0)["lints"]
    assert warning["code"] == "update_redrawn"
    assert named(check(sampled, event("a"), status=1), "update_silenced") == {"a"}


def test_a_bad_file_gets_one_message(tmp_path):
    assert "cannot be read" in hushtally("check", "--metrics", tmp_path / "no", status=1).stderr


def test_an_update_that_moves_the_budget_between_epsilons_is_a_trap(check):
    def file(first, second):
        keys = f"{MONTHLY}sample_rate = 0.08333"
        return event("a", first, keys) + event("b", second, keys) + budget(6)

    # A device that has paid 3.2 cannot pay 2.9 more.
    (trap,) = check(file(2.9, 3.1), file(3.2, 2.8), status=1)["lints"]
    assert trap["code"] == "update_redrawn"
    assert "of its last answers are refused" in trap["message"]
    assert check(file(3.1, 2.8), file(3.2, 2.8), status=0)["ok"]


def test_hashed_values_without_candidates_are_named(check):
    string = '[metrics.{}]\nkind = "string"\nepsilon = 1\n'
    toml = THEME + string.format("bare") + string.format("listed") + 'candidates = "a.txt"\n'
    assert named(check(toml, status=0), "no_candidates") == {"bare"}
