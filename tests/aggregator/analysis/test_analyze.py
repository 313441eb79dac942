"""`analyze` and `hushtally compare`, on a store with two segments and two versions."""

import json
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hushtally.aggregator import InputError, analyze, decode, load_metrics, tally
from hushtally.aggregator.io.locations import locate
from hushtally.simulations.bulk import encode_to_store
from support.commands import hushtally
from support.text import rows_by_value

METRICS = """
[segments.os]
values = ["mac", "<b>", "tv"]
[segments.build]
values = ["1", "2"]

[metrics.python]
kind = "category"
values = {values}
epsilon = {epsilon}

[metrics.start]
kind = "histogram"
edges = {edges}
epsilon = {epsilon}

[metrics.tabs]
kind = "number"
low = 0
high = {high}
epsilon = {epsilon}
"""
VERSIONS = {
    "1": {"values": ["3.9", "3.12"], "epsilon": 3, "edges": [0, 10, 20, 30, 40], "high": 40},
    "2": {"values": ["3.14", "3.12", "3.9"], "epsilon": 4, "edges": [0, 5, 10, 30, 90], "high": 90},
}
RECORDED = {"python": ["3.9", "3.12", "3.14"], "start": [7, 15, 35], "tabs": [5, 15, 35]}
SHARES = {"mac": [0.1, 0.6, 0.3], "<b>": [0.3, 0.4, 0.3], "tv": [0.2, 0.5, 0.3]}
DAYS = ["2025-03-30", "2025-03-31", "2025-04-01"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("analyze"), np.random.default_rng(1)
    for build, keys in VERSIONS.items():
        (folder / f"{build}.toml").write_text(METRICS.format(**keys))
        for name, metric in load_metrics(folder / f"{build}.toml").items():
            values = [metric.mechanism.domain.normalize(each) for each in RECORDED[name]]
            for day in DAYS:
                for os, shares in SHARES.items():
                    counts = rng.multinomial(20 if os == "tv" else 10_000, shares)
                    store, segments = locate(folder / "store"), {"os": os, "build": build}
                    encode_to_store(metric, values, counts, store, day, rng, segments=segments)
    return folder


def analyzed(folder, name="python", store="store", **options):
    return analyze(
        folder / store, [folder / "2.toml", load_metrics(folder / "1.toml")], name, **options
    )


@pytest.fixture(scope="module")
def crossed(folder):
    return analyzed(folder, by=["os", "build"], since=DAYS[1], until=date(2025, 3, 31))


def compared(folder, name, *more, status=0):
    files = ["--metrics", folder / "2.toml", "--metrics", folder / "1.toml"]
    return hushtally("compare", folder / "store", *files, "--metric", name, *more, status=status)


def test_each_segment_alone_and_crossed(crossed):
    sizes = {}
    for result in crossed:
        assert (result.span, result.period, result.provisional) == ("day", DAYS[1], False)
        key = (result.segments.get("os"), result.segments.get("build"))
        sizes[key] = sizes.get(key, 0) + result.estimates.reports
    alone = {("mac", None): 20_000, ("<b>", None): 20_000, (None, "1"): 20_020, (None, "2"): 20_020}
    both = {(os, build): 10_000 for os in ("mac", "<b>") for build in "12"}
    assert sizes == {(None, None): 40_040} | alone | both
    assert crossed.warnings[0].startswith("4 group(s) have under 1,000 reports")


def test_frames_and_the_notebook_table(crossed):
    table, frame = crossed.to_arrow(), crossed.to_pandas()
    labels = ["metric", "fingerprint", "span", "period", "provisional"]
    assert table.column_names[:8] == [*labels, "segment_os", "segment_build", "value"]
    assert frame.shape == crossed.to_polars().shape == table.shape
    assert len(frame[frame["period"] == DAYS[1]]) == len(table)
    page = crossed._repr_html_()
    assert "<b>" not in page
    assert all(text in page for text in ("&lt;b&gt;", "<td>3.9", "Warning: 4 "))


def test_a_roll_up_is_the_decode_of_its_days_in_any_layout(folder, tmp_path):
    files = sorted((folder / "store/metric=start").glob("*/*.parquet"))
    flat = pa.concat_tables([pq.ParquetFile(file).read() for file in files])
    pq.write_table(flat.replace_schema_metadata(), tmp_path / "flat.parquet")
    months = analyzed(folder, "start", roll_up="month")
    assert months.to_arrow() == analyzed(folder, "start", tmp_path, roll_up="month").to_arrow()
    assert months.extras["quantiles"]["period"].unique().cast("string").to_pylist() == [
        "2025-03-01",
        "2025-04-01",
    ]
    metric = load_metrics(folder / "1.toml")["start"]
    march = [
        file
        for file in files
        if "2025-03" in str(file.parent)
        and pq.ParquetFile(file).read()["fingerprint"][0].as_py() == metric.fingerprint
    ]
    found = months.select("2025-03-15", fingerprint=metric.fingerprint)
    assert found.to_arrow() == decode(tally(march, metric)).to_arrow()


@pytest.mark.parametrize(
    ("name", "truth"),
    [
        ("python", {"3.9": 0.1, "3.12": 0.6, "(none)": 0}),
        ("start", {"< 10": 0.1, ">= 30": 0.3, "(none)": 0}),
        ("tabs", {"tabs": 20}),
    ],
)
def test_versions_are_pooled_on_what_they_share(folder, name, truth):
    results = analyzed(folder, name, by="os", until=DAYS[0])
    pooled = results.select(os="mac")
    assert pooled.reports == 20_000
    assert "versions differ" in pooled.warnings[-1]
    assert {value for value, row in rows_by_value(pooled).items() if not row["partial"]} == (
        set(truth) - {"tabs"}
    )
    for value, true in truth.items():
        assert pooled.combine(value).value == pytest.approx(true, abs=0.5 if true > 1 else 0.015)
    value = next(iter(truth))
    if name != "start":
        parts = [r.estimates.combine(value) for r in results if r.segments == {"os": "mac"}]
        error = np.hypot(*(part.std_error for part in parts)) / 2
        assert pooled.combine(value).std_error == pytest.approx(error, rel=0.05)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"by": "oss"}, "Did you mean 'os'"),
        ({"roll_up": "year"}, "roll_up for python must be"),
        ({"since": "2026-01-01"}, "No reports of python were found in .* since 2026-01-01"),
        ({"since": DAYS[1], "until": DAYS[0]}, "after the last"),
        ({"since": "March"}, "YYYY-MM-DD"),
    ],
)
def test_mistakes_are_named(folder, options, words):
    with pytest.raises(InputError, match=words):
        analyzed(folder, **options)


def test_a_segment_that_looks_like_a_number_can_be_selected_by_it(crossed):
    assert crossed.select(build=2) is crossed.select(build="2")


def test_a_selection_must_be_of_one_result(folder):
    results = analyzed(folder, "tabs")
    with pytest.raises(InputError, match="Name a period"):
        results.select()
    with pytest.raises(InputError, match="no result for os='mac'"):
        results.select(os="mac")


def test_the_command_compares_segments(folder, tmp_path):
    groups = ["--by", "os", "--groups", "mac", "<b>"]
    compared(folder, "python", *groups, "--out", tmp_path / "out.json")
    saved = json.loads((tmp_path / "out.json").read_text())
    changes = {row["value"]: row["change"] for row in saved["rows"] if row["significant"]}
    assert changes == pytest.approx({"3.9": 0.2, "3.12": -0.2}, abs=0.015)
    assert saved["a"]["reports"] == 60_000
    shown = compared(folder, "start", *groups, "--since", DAYS[2]).stdout
    assert "a: start os=mac, 20,000 reports of 2025-04-01\n" in shown
    assert "\nmedian " in shown


@pytest.mark.parametrize("name", RECORDED)
def test_builds_with_other_definitions_and_periods_do_not_differ(folder, name):
    assert "\n0 of " in compared(folder, name, "--by", "build", "--groups", 1, 2).stdout
    days = ["--by", "period", "--groups", f"{DAYS[0]}..{DAYS[1]}", DAYS[2]]
    assert "\n0 of " in compared(folder, name, *days).stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("os --groups mac win", "No reports have os 'win'. The largest groups: "),
        ("os --groups mac mac", "two different"),
        ("period --groups 2025-03-30..2025-04-01 2025-03-31", "share a day"),
        ("period --groups 2025-03-30 2025-05-01", "for 2025-05-01"),
        ("period --groups 2025-03-30 2025-03-31 --since 2025-03-30", "from --groups"),
    ],
)
def test_the_command_names_mistakes(folder, arguments, words):
    assert words in compared(folder, "tabs", "--by", *arguments.split(), status=1).stderr
