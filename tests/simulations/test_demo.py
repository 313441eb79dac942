import json
import re
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from hushtally.simulations.demo.true_values import TRUE_VALUES
from support.commands import hushtally_sim
from support.dashboard import opened, panel

pytestmark = pytest.mark.slow


def test_demo_prints_the_truth_and_ends_with_a_page_that_agrees(tmp_path):
    own = [tmp_path / "metrics.toml", tmp_path / "run-1" / "index.html", tmp_path / "run-2"]
    for file in own:
        file.parent.mkdir(exist_ok=True)
        file.write_text("mine")
    result = hushtally_sim("demo", "--out", tmp_path)
    assert "at most epsilon 16 a year" in result.stdout
    low, high = re.search(r"Active devices: .*interval (\S+) to (\S+)\)", result.stdout).groups()
    assert int(low.replace(",", "")) < 1_000_000 < int(high.replace(",", ""))
    first_row = re.search(r"www\.search\.example(.*)", result.stdout)[1]
    truth, estimate, low, high = (float(cell) / 100 for cell in re.findall(r"(\S+)%", first_row))
    assert abs(estimate - truth) < high - low < 0.03
    held, intervals = map(int, re.search(r"(\d+) of the (\d+) intervals", result.stdout).groups())
    assert held > 0.9 * intervals

    file = Path(result.stdout.splitlines()[-1].removeprefix("Open the dashboard: "))
    assert file == tmp_path / "run-3" / "index.html"
    assert [each.read_text() for each in own] == ["mine"] * 3
    assert json.loads((file.parent / "summary.json").read_text())["ok"]
    changes = pq.read_table(file.parent / "changes.parquet")
    assert {"www.video.example", "median"} <= set(changes["value"].to_pylist())

    pictures = {
        "homepage": "Segments",
        "extensions": "Top values",
        "searches": "Trend",
        "crashed": "Top values",
        "startup_ms": "Distribution",
        "open_tabs": "Trend",
        "theme_by_layout": "Margins: first part",
        "first_command": "Top values",
    }
    with opened(file, "metric=homepage") as page:
        assert abs(page.traces("Top values")[0]["x"][0] - estimate) < 1e-3
        for name in TRUE_VALUES:
            page.click(f'nav a[href*="metric={name}"]')
            assert name in page.text("h1")
            assert page.traces(pictures[name])
            if name == "extensions":
                assert "added assistant" in page.text(panel("Trend"))


def test_with_so_few_devices_that_some_periods_have_no_report_the_page_claims_nothing(
    tmp_path, monkeypatch
):
    # The demo must leave alone the files of a real deployment on the same machine.
    monkeypatch.setenv("HUSHTALLY_PROMETHEUS", str(tmp_path / "real.prom"))
    assert "Open the dashboard" in hushtally_sim("demo", "--devices", 300, "--out", tmp_path).stdout
    assert not (tmp_path / "real.prom").exists()
    with opened(tmp_path / "run-1" / "index.html") as page:
        assert not page.texts(".changes, .card:not(.doubtful) .figure")
        page.click('nav a[href*="metric=homepage"]')
        assert "No value stands out" in page.text(panel("Top values"))
        assert not page.charts("Trend")
