import dataclasses
import decimal
import math

import pytest

from hushtally.client import MetricsError, load_metrics
from support.metrics import MAX_FILE_BYTES, define_metric

EXAMPLE = """
[segments.platform]
values = ["linux", "macos"]

[metrics.homepage]
kind = "string"
description = "Café"
epsilon = 2.0
candidates = "hosts.txt"

[metrics.theme]
kind = "category"
values = ["light", "dark", "system"]
epsilon = 1
segments = []

[metrics.crashed]
kind = "boolean"
epsilon = 0.1
default = false
memoize = false
"""


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "metrics.toml").write_bytes(text.encode(encoding))
    return load_metrics(tmp_path / "metrics.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_reads_the_three_basic_kinds(tmp_path, encoding):
    homepage, theme, crashed = load(tmp_path, EXAMPLE.replace("\n", "\r\n"), encoding).values()
    assert (homepage.epsilon, homepage.lifetime_epsilon, homepage.description) == (2, 4, "Café")
    assert homepage.candidates == str(tmp_path / "hosts.txt")
    assert [segment.name for segment in homepage.segments] == ["platform"]
    assert theme.segments == ()
    assert theme.mechanism.domain.labels == ("light", "dark", "system", "(other)", "(none)")
    assert (crashed.epsilon, crashed.lifetime_epsilon, crashed.default) == (0.1, math.inf, "false")
    with pytest.raises(dataclasses.FrozenInstanceError):
        homepage.name = "other"


def test_rappors_own_parameters_give_the_papers_epsilons():
    metric = define_metric("m", kind="string", hashes=2, f=0.5, p=0.5, q=0.75)
    assert metric.epsilon == pytest.approx(1.074, abs=5e-4)
    assert metric.lifetime_epsilon == pytest.approx(4.394, abs=5e-4)
    assert not define_metric("m", kind="string", f=0, p=0.5, q=0.75).memoize


STRING, CATEGORY = 'kind = "string"\n', 'kind = "category"\nepsilon = 1\n'


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (STRING + "epsilom = 1", "'epsilom' is not a known key here. Did you mean 'epsilon'?"),
        ('knd = "string"\nepsilon = 1', "Did you mean 'kind'?"),
        ('kind = "strng"\nepsilon = 1', "Did you mean 'string'?"),
        (STRING, "'epsilon' is missing"),
        *((f"{STRING}epsilon = {bad}", "'epsilon' must be") for bad in ("0", "-1", "nan", "inf")),
        *((f"{STRING}epsilon = {bad}", "'epsilon' must be") for bad in ('"2"', "true", "9" * 400)),
        (
            STRING + "epsilon = 2\nlifetime_epsilon = 1",
            "'lifetime_epsilon' must be a number from 2",
        ),
        (
            STRING + "epsilon = 2\nlifetime_epsilon = 3\nmemoize = false",
            "'lifetime_epsilon' cannot",
        ),
        (STRING + "epsilon = 2\nmax_values = 3\nmemoize = false", "'max_values'"),
        (STRING + "epsilon = 2\nbits = 1000000", "'bits' must be a whole number from 2 to 32,768"),
        (STRING + "epsilon = 2\nbits = 32768\ncohorts = 65536", "'cohorts' must be"),
        (STRING + "epsilon = 2\nf = 0.5", "'epsilon' follows from f, p and q"),
        (STRING + "f = 0.5\np = 0.5", "'q' is missing"),
        (STRING + "f = 0.5\np = 0.5\nq = 0.5", "'q' must be above p"),
        (STRING + "f = 1\np = 0.25\nq = 0.5", "'f' must be below 1"),
        (STRING + "f = 0\np = 0\nq = 1", "gives an epsilon above 20"),
        (STRING + "f = 0\np = 0.25\nq = 0.5\nmemoize = true", "'memoize' disagrees"),
        (STRING + 'epsilon = 1\nperiod = "daily"', "'period' cannot be 'daily'"),
        (STRING + 'epsilon = 1\nkeep = "any"', "only for a boolean"),
        (STRING + 'epsilon = 1\nsegments = ["os"]', "not under [segments]"),
        (STRING + 'epsilon = 1\nsend = "now"\ndefault = "a"', "'default' cannot go with send"),
        (CATEGORY, "'values' is missing"),
        (CATEGORY + "values = []", "'values' must list"),
        (CATEGORY + 'values = ["é", " e\\u0301"]', "lists 'é' twice"),
        (CATEGORY + 'values = ["a"]\ndefault = "b"', "'default' must be one of"),
        (CATEGORY + 'values = ["a"]\nbits = 8', "'bits' is not a known key"),
    ],
)
def test_an_error_names_file_metric_and_key(tmp_path, body, words):
    with pytest.raises(MetricsError) as caught:
        load(tmp_path, f"[metrics.home]\n{body}")
    assert "metrics.toml: [metrics.home]" in str(caught.value)
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "declare 1 to"),
        ("[metric.a]", "Did you mean 'metrics'?"),
        ("metrics = 3", "must be a table"),
        ("[metrics.a", "not valid TOML"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ('[metrics."../a"]', "must be named with"),
        ("#" * (MAX_FILE_BYTES + 1), "over the limit"),
    ],
    ids=range(7),
)
def test_a_broken_file_gets_one_message(tmp_path, text, words):
    with pytest.raises(MetricsError, match=words):
        load(tmp_path, text)


def test_the_fingerprint_covers_how_a_report_reads_and_nothing_else():
    def fingerprint(name="m", **changes):
        return define_metric(name, **{"kind": "string", "epsilon": 2} | changes).fingerprint

    assert fingerprint() == fingerprint(
        description="x", candidates="y", max_values=3, lifetime_epsilon=4.0, period="week"
    )
    different = [
        fingerprint(),
        fingerprint("n"),
        fingerprint(epsilon=2.001),
        fingerprint(lifetime_epsilon=5),
        fingerprint(memoize=False),
        *(fingerprint(**{key: 7}) for key in ("bits", "hashes", "cohorts")),
        *(fingerprint(kind="category", values=values) for values in (["a", "b"], ["b", "a"])),
    ]
    assert len(set(different)) == len(different)


def test_the_hosts_decimal_context_changes_nothing():
    expected = define_metric("m", kind="string", epsilon=1.2345).fingerprint
    with decimal.localcontext(prec=2, rounding=decimal.ROUND_UP):
        assert define_metric("m", kind="string", epsilon=1.2345).fingerprint == expected
