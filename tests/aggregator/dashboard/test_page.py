"""The page, as a reader meets it in a browser."""

import math
from dataclasses import replace
from datetime import date, timedelta

import pyarrow as pa
import pytest
from playwright.sync_api import expect

from hushtally.aggregator.model.fit import Quantity
from hushtally.aggregator.model.result import Change, Result
from support.browser import chromium, opened, panel, traces, wait_until_drawn
from support.findings import HOMEPAGE, finding, made_up, share_table, written
from support.metrics import define_metric

pytestmark = pytest.mark.slow

THEME = define_metric("theme", kind="category", values=["light", "dark"], epsilon=1.0)
PHONE_WIDTH = 360


@pytest.fixture(scope="module")
def tab():
    with chromium() as tab:
        yield tab


@pytest.fixture(scope="module")
def morning(tmp_path_factory):
    def hosts(news):
        return share_table({"news": news, "Café": 0.2, "long." * 60: 0.1, "rare": 0.004})

    facts = {"detection_floor": 0.012, "unexplained": 0.25, "unexplained_error": 0.02}
    jump = [Change("news", 0.1, 0.01)]
    findings = [
        finding(hosts(0.4), "2026-03-03", facts=facts, provisional=True, changes=jump),
        finding(hosts(0.3), "2026-03-02", facts={"reports": 40_000}),
        finding(hosts(0.2), "2026-02-27", facts={"reports": 10_000}),
        finding(hosts(0.45), "2026-03-03", segments={"os": "ios"}, facts={"reports": 30_000}),
        finding(hosts(0.33), "2026-03-03", segments={"os": "web"}, facts={"reports": 19_500}),
        finding(hosts(0.35), span="week", facts={"periods": ("2026-03-02", "2026-03-03")}),
        finding(share_table({"light": 0.7, "dark": 0.3}), metric=THEME),
    ]
    current = [HOMEPAGE, THEME, replace(THEME, name="silent")]
    problems = ["a.parquet: is cut short."]
    return written(tmp_path_factory.mktemp("morning"), findings, problems, current)


def table_lines(page):
    return panel(page, "All values").locator("tbody tr")


def test_overview_has_problems_changes_and_the_newest_figures(tab, morning):
    with opened(tab, morning) as page:
        expect(page.locator(".problems")).to_contain_text("a.parquet: is cut short.")
        expect(panel(page, "What changed")).to_contain_text("newsup 10.0 ± 2.0 points")
        card = page.get_by_role("article").first
        for text in ("40.0%", "under 1.4%", "3 Mar 2026 · 50,000 reports", "provisional"):
            expect(card).to_contain_text(text)
        expect(card).to_contain_text("Unexplained share: 21% to 29%.")
        expect(panel(page, "Metrics without results").locator("p")).to_have_text("silent")


def test_metric_page_draws_the_figures_that_it_was_given(tab, morning):
    with opened(tab, morning, address="metric=homepage") as page:
        [bars] = traces(page, "Top values")
        assert bars["x"] == [0.4, 0.2, 0.1, 0.004]
        assert bars["error_x"]["arrayminus"] == pytest.approx([0.01, 0.01, 0.01, 0.004])
        # No line crosses the days without reports.
        _, before_gap, band, line = traces(page, "Trend")[:4]
        assert before_gap["y"] == [0.2]
        assert (line["y"], band["y"]) == ([0.3, 0.4], [0.31, 0.41, 0.39, 0.29])
        assert [group["x"][0] for group in traces(page, "Segments")] == [0.45, 0.33]
        expect(panel(page, "Segments")).to_contain_text("not drawn, have 500 reports")
        assert traces(page, "Report volume")[0]["y"] == [10_000, 40_000, 50_000]
        expect(page.locator(".tiles")).to_contain_text("Detection floor1.2%")
        expect(page.locator(".tiles")).to_contain_text(
            "Unexplained share25%95% interval: 21% to 29%"
        )
        expect(panel(page, "Privacy")).to_contain_text("at most 7.39 times as likely")

        # Noise looks like noise: it is grey, says so, and gets no trend line of its own accord.
        *clear, noise = bars["marker"]["color"]
        assert noise not in clear
        expect(table_lines(page).filter(has_text="within noise")).to_contain_text(["under 1.4%"])
        expect(panel(page, "Trend")).not_to_contain_text("rare")


def test_keyboard_alone_reaches_a_metric_its_menus_and_its_table(tab, morning):
    with opened(tab, morning) as page:
        for key in ("Tab", "Tab", "Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        expect(page.get_by_role("heading", name="homepage", level=1)).to_be_focused()
        for key in ("Tab", "Tab", "Tab", "ArrowDown"):
            page.keyboard.press(key)
        expect(table_lines(page).first).to_contain_text("45.0%")
        expect(page.get_by_label("Segment", exact=True)).to_be_focused()

        page.go_back()
        expect(table_lines(page).first).to_contain_text("40.0%")
        page.keyboard.press("Tab")
        page.keyboard.type("CAFE")
        expect(table_lines(page)).to_contain_text(["Café"])
        expect(table_lines(page)).to_have_count(1)
        page.get_by_role("searchbox").fill("rare")
        page.get_by_role("button", name="Plot rare").press("Enter")
        expect(panel(page, "Trend")).to_contain_text("rare")

        page.get_by_label("Span").select_option("week")
        expect(page.locator(".tiles")).to_contain_text("Device-periods50,000Week of 2 Mar 2026")


def test_nothing_sticks_out_on_a_phone(tab, morning):
    with opened(tab, morning, width=PHONE_WIDTH) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE_WIDTH
        page.get_by_role("navigation").get_by_text("homepage").click()
        traces(page, "Report volume")
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE_WIDTH
        bars = panel(page, "Top values").locator(".bars").bounding_box()
        assert bars["width"] > PHONE_WIDTH / 3


def test_markup_stays_text_everywhere(tab, tmp_path):
    markup = "</script><!--<script>document.title='x'</script><img src=x>"
    values = [markup, "<a href=x>a</a>", "<b>b</b>&amp;", "%{x}{{7*7}}", "2026-01-01", "__proto__"]
    table = share_table(dict.fromkeys([*values, "a\u202eb"], 0.1))
    fields = {
        "metric": replace(HOMEPAGE, description=markup),
        "facts": {"warnings": (markup,)},
        "changes": [Change(markup, 0.1, 0.01)],
    }
    findings = [
        finding(table, "2026-03-01", **fields),
        finding(table, **fields),
        finding(table, segments={"os": markup}, **fields),
        finding(table, metric=THEME),
    ]
    with opened(tab, written(tmp_path, findings, [markup])) as page:
        for part in (".problems", ".changes", ".card .note", ".glance"):
            expect(page.locator(part).first).to_contain_text(markup)
        page.get_by_role("article").get_by_role("link", name="homepage").click()
        expect(table_lines(page).locator("th")).to_have_text([*values, "a\\u202eb"])
        wait_until_drawn(page)
        assert (
            panel(page, "Top values").locator(".ytick text").all_text_contents()[1:6] == values[1:]
        )
        expect(panel(page, "Segments")).to_contain_text(markup)
        assert page.locator("main img, main script, .chart a").count() == 0
        assert page.title() == "homepage · Hushtally"


def test_100_000_candidates_over_several_periods_stay_small_and_searchable(tab, tmp_path):
    table = share_table({f"host{rank}.example": 0.08 / rank for rank in range(1, 100_001)}, 1e-4)
    days = (date(2026, 1, 1) + timedelta(days) for days in range(12))
    file = written(tmp_path, (finding(table, day.isoformat()) for day in days))
    assert file.stat().st_size < 8_000_000
    with opened(tab, file) as page:
        assert page.locator("main *").count() < 3000
        expect(page.get_by_role("status")).to_have_text("1 to 15 of 100,000")
        page.get_by_role("button", name="Next").click()
        expect(table_lines(page).first).to_contain_text("host16.example")
        page.get_by_role("searchbox").fill("host99999.")
        expect(table_lines(page).locator("bdi")).to_have_text(["host99999.example"])
        page.get_by_label("Period", exact=True).select_option("2026-01-05")
        expect(panel(page, "All values")).to_contain_text("leading values of 100,000")


def test_each_shape_of_table_gets_its_own_picture(tab, tmp_path):
    def named(name, table, **facts):
        return finding(table, metric=replace(HOMEPAGE, name=name), facts=facts)

    def means(name, table, **facts):
        return named(name, table, quantity=Quantity.MEAN, **facts)

    def amounts(values, estimates, margin):
        ends = {"low": [e - margin for e in estimates], "high": [e + margin for e in estimates]}
        return pa.table({"value": values, "mean": estimates, **ends})

    quantiles = pa.table(
        {
            "value": ["p50", "p99"],
            "estimate": [12.0, 90.0],
            "low": [9.0, 70],
            "high": [15, math.inf],
        }
    )
    buckets = share_table(
        {"[-1, 2.5)": 0.4, ">= 2.5": 0.3, "< -1": 0.2, "(none)": 0.1}, bucket=[1, 2, 0, 3]
    )
    pairs = share_table({"a, x": 0.6, "b, y": 0.4}, first=["a", "b"], second=["x", "y"])
    margins = share_table({"a": 0.6, "x": 0.6}, part=["first", "second"])
    all_or_none = share_table({"(none)": 0.5}, margin=0.5)
    findings = [
        named(
            "histogram",
            buckets,
            quantity=Quantity.BUCKET,
            extras={"quantiles": (Quantity.QUANTILE, quantiles)},
        ),
        named("joint", pairs, extras={"margins": (Quantity.SHARE, margins)}),
        means("number", amounts(["mean"], [1039.9123], 12.0)),
        means(
            "unknown", amounts(["mean"], [5.0], 5.0), extras={"none": (Quantity.SHARE, all_or_none)}
        ),
        means("vector", amounts(list("abcdefg"), [-0.5, 0.25, 0, 0, 0, 0, 0.75], 0.1)),
        named("words", share_table({"extraord…": 0.3, "the": 0.2}, cut_off=[True, False])),
        named("wordless", share_table({})),
        named("noise", share_table({"a": 0.009, "b": 0.001})),
    ]
    with opened(tab, written(tmp_path, findings)) as page:

        def visit(name):
            page.get_by_role("navigation").get_by_role("link", name=name).click()
            expect(page.get_by_role("heading", level=1)).to_have_text(name)

        visit("histogram")
        assert traces(page, "Distribution")[0]["y"] == [0.2, 0.4, 0.3]
        expect(table_lines(page).locator("th")).to_have_text(
            ["below −1", "−1 to 2.5", "2.5 or more", "(none)"]
        )
        expect(page.locator(".tiles")).to_contain_text("p999095% interval: 70 to ∞")
        expect(page.locator(".tiles")).to_contain_text("Without a value10.0%")
        visit("joint")
        expect(panel(page, "Cross-table").locator("tbody tr")).to_contain_text(["a60.0%", "b40.0%"])
        assert traces(page, "Margins: second part")[0]["x"] == [0.6]
        visit("number")
        expect(page.locator(".tiles")).to_contain_text("1,04095% interval: 1,028 to 1,052")
        visit("unknown")
        expect(page.locator(".tiles")).to_contain_text("Meanunknown")
        visit("vector")
        assert traces(page, "Means")[0]["x"] == [-0.5, 0.25, 0, 0, 0, 0, 0.75]
        visit("words")
        expect(table_lines(page).locator("th")).to_have_text(["extraord…cut off", "the"])
        for name in ("wordless", "noise"):
            visit(name)
            expect(panel(page, "Top values")).to_contain_text("No value stands out")


def test_versions_of_a_metric_are_shown_apart(tab, tmp_path):
    newer = define_metric("homepage", kind="string", epsilon=1.0)
    table = share_table({"news": 0.4})
    findings = [finding(table, "2026-03-01"), finding(table, "2026-03-02", metric=newer)]
    with opened(tab, written(tmp_path, findings, current=[newer])) as page:
        expect(page.get_by_role("article")).to_contain_text(
            [
                f"stringversion {newer.fingerprint[:8]}ε 1",
                f"earlier version {HOMEPAGE.fingerprint[:8]}ε 2",
            ]
        )
        page.get_by_role("article").last.get_by_role("link").click()
        expect(panel(page, "Privacy")).to_contain_text("(epsilon 2)")
        expect(panel(page, "Trend")).to_have_count(0)
        expect(page.get_by_role("main")).to_contain_text(f"counted here: {newer.fingerprint[:8]}")


def test_one_result_from_googles_files_opens_at_once(tab, tmp_path):
    estimates = made_up(share_table({"v1": 0.5, "v2": 0.25}), reports=900, epsilon=1.074)
    with opened(tab, written(tmp_path, [Result(estimates)])) as page:
        assert traces(page, "Top values")[0]["x"] == [0.5, 0.25]
        expect(page.locator(".tiles")).to_contain_text("900All reports")


def test_a_run_without_results_says_so(tab, tmp_path):
    with opened(tab, written(tmp_path, [])) as page:
        expect(page.get_by_role("main")).to_contain_text("There are no results yet")
