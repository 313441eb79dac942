"""The page, as a reader meets it in Chromium and in Firefox.

The page judges by the reader's clock whether results are recent, so these are dated 2099.
"""

import math
from dataclasses import replace
from datetime import date, timedelta

import pytest

from hushtally.aggregator.model.fit import Quantity
from hushtally.aggregator.model.result import Change, Result, VersionWeight
from support.commands import hushtally, hushtally_sim
from support.dashboard import page_in, panel
from support.metrics import define_metric
from support.results import HOMEPAGE, amount_table, made_up, result, share_table, written

pytestmark = pytest.mark.slow

PHONE_WIDTH = 360
MONDAY, TUESDAY = "2099-03-02", "2099-03-03"
SEARCH, TABLE = "[type=search]", f"{panel('All values')} tbody tr"
LEGEND, CHANGED = f"{panel('Trend')} .legend bdi", panel("What changed")
MARKUP = "</script><!--<script>document.title='x'</script><img src=x>"
MARKED_UP = [MARKUP, "<a href=x>a</a>", "<b>b</b>&amp;", "%{x}{{7*7}}", "2026-01-01", "__proto__"]
URLS = [
    f"https://docs.example.com/manual/reference/{part}/configuration/advanced/options/index.html"
    for part in ("linux", "macos", "windows")
]


def day(offset):
    return str(date.fromisoformat(TUESDAY) + timedelta(offset))


def named(name, table, period=TUESDAY, *, unit="", facts=None, **fields):
    metric = replace(HOMEPAGE, name=name, unit=unit)
    return result(table, period, metric=metric, facts=facts, **fields)


def homepage():
    def hosts(news):
        return share_table({"news": news, "Café": 0.2, "long." * 60: 0.1, "rare": 0.004})

    facts = {"detection_floor": 0.012, "unexplained": 0.25, "unexplained_error": 0.02}
    jump = [Change("news", 0.1, 0.01)]
    yield result(hosts(0.4), TUESDAY, facts=facts, changes=jump, compared=True)
    yield result(hosts(0.15), MONDAY, facts={"reports": 40_000}, compared=True)
    yield result(hosts(0.2), day(-4), facts={"reports": 10_000})
    yield result(hosts(0.45), TUESDAY, segments={"os": "ios"}, facts={"reports": 30_000})
    yield result(hosts(0.33), TUESDAY, segments={"os": "web"}, facts={"reports": 19_500})
    week = {"periods": tuple(map(day, range(-8, -1))), "reports": 315_000}
    yield result(hosts(0.2), day(-8), span="week", facts=week)
    week = {"periods": (MONDAY, TUESDAY), "reports": 90_000}
    yield result(hosts(0.35), MONDAY, span="week", facts=week)


def changes():
    crashes = share_table({"false": 0.84, "true": 0.16})
    overall = [Change("true", 0.11, 0.01), Change("false", -0.11, 0.01)]
    yield named("crashed", crashes, changes=overall, compared=True)
    rise = [Change("true", 0.12, 0.01)]
    yield named("crashed", crashes, segments={"os": "mobile"}, changes=rise, compared=True)
    many = [Change(f"v{n}", 0.3 - n / 100, 0.005) for n in range(25)]
    yield named("many", share_table({"v0": 0.5, "v1": 0.4}), MONDAY)
    yield named("many", share_table({"v0": 0.5, "v1": 0.4}), changes=many, compared=True)
    old = [Change("a", 0.3, 0.01)]
    yield named("stopped", share_table({"a": 0.5}), day(-100), changes=old, compared=True)

    buckets = {"[-1, 2.5)": 0.4, ">= 2.5": 0.3, "< -1": 0.2, "(none)": 0.1}
    quantiles = amount_table(
        "estimate", median=(552, 540, 564), p90=(1210, 504, 6400), p99=(9000, 7000, math.inf)
    )
    facts = {"quantity": Quantity.BUCKET, "extras": {"quantiles": (Quantity.QUANTILE, quantiles)}}
    slower = [
        Change(">= 2.5", 0.03, 0.001, 0.27, Quantity.BUCKET),
        Change("median", 92, 8, 460, Quantity.QUANTILE),
    ]
    table = share_table(buckets, bucket=[1, 2, 0, 3])
    yield named("startup", table, unit="ms", facts=facts, changes=slower, compared=True)


def doubts():
    for offset, share, complete in ((-3, 0.34, 1), (-2, 0.34, 1), (-1, 0.42, 0.6), (0, 0.51, 0.4)):
        facts = {"reports": round(20_000 * complete)}
        fields = {"complete": complete, "provisional": True, "facts": facts}
        yield named("late", share_table({"true": share}), day(offset), **fields)
        corrected = fields | {"corrected": complete < 1}
        yield named("corrected", share_table({"true": 0.34}), day(offset), **corrected)
    junk = {"warnings": {"suspect_bits": "Too many bits are set."}, "dishonest_shift": 0.031}
    for offset, share, facts in ((-2, 0.2, {}), (-1, 0.2, {}), (0, 0.9, junk)):
        yield named("junk", share_table({"a": share}), day(offset), facts=facts)
    for period in (MONDAY, TUESDAY):
        yield named("noise", share_table({"z": 0.009, "b": 0.005, "m": 0.001}), period)
    few = {"quantity": Quantity.MEAN, "warnings": {"few_reports": "Only 30 reports."}}
    yield named("tabs", amount_table("mean", tabs=(9.4, 2.1, 16.6)), unit="tabs", facts=few)


def versions():
    old, new = (
        define_metric("python", kind="category", values=values, epsilon=epsilon)
        for values, epsilon in ((["3.9"], 1.0), (["3.9", "3.14"], 2.0))
    )
    before = share_table({"(other)": 0.9, "3.9": 0.1})
    after = share_table({"3.14": 0.2, "3.9": 0.1}, partial=[True, False])
    yield result(before, day(-2), metric=old, versions=[VersionWeight(old, 1)])
    for period in (MONDAY, TUESDAY):
        both = [VersionWeight(new, 0.7), VersionWeight(old, 0.3)]
        yield result(after, period, metric=new, versions=both, facts={"fingerprint": ""})


def shapes():
    pairs = share_table({"a, x": 0.6, "b, y": 0.4}, first=["a", "b"], second=["x", "y"])
    margins = share_table({"a": 0.6, "x": 0.6}, part=["first", "second"])
    yield named("joint", pairs, facts={"extras": {"margins": (Quantity.SHARE, margins)}})
    mean = {"quantity": Quantity.MEAN}
    number = amount_table("mean", m=(1039.9123, 1027.9, 1051.9))
    yield named("number", number, unit="runs", facts=mean)
    no_value = {"none": (Quantity.SHARE, share_table({"(none)": 0.5}, margin=0.5))}
    yield named("unknown", amount_table("mean", m=(5, 0, 10)), facts=mean | {"extras": no_value})
    yield named("anything", amount_table("mean", m=(5, -1e4, 1e4)), facts=mean)
    yield named("vector", amount_table("mean", a=(-0.5, -0.6, -0.4), b=(0, -0.1, 0.1)), facts=mean)
    yield named("words", share_table({"extraord…": 0.3, "the": 0.2}, cut_off=[True, False]))
    yield named("wordless", share_table({}))
    sampled = {"quantity": Quantity.PREVALENCE, "reports": 500, "sample_rate": 0.02}
    yield named("plugins", share_table({"git": 0.9, "lint": 0.6}), facts=sampled)
    yield named("urls", share_table(dict.fromkeys(URLS, 0.3)), MONDAY)
    yield named("urls", share_table(dict.fromkeys(URLS, 0.3)))


def markup():
    table = share_table(dict.fromkeys([*MARKED_UP, "a\u202eb"], 0.1))
    fields = {
        "metric": replace(HOMEPAGE, name="markup", description=MARKUP),
        "facts": {"warnings": {"few_values": MARKUP, "suspect_bits": MARKUP}},
        "changes": [Change(MARKUP, 0.1, 0.01)],
    }
    yield result(table, MONDAY, **fields)
    yield result(table, TUESDAY, **fields)
    yield result(table, TUESDAY, segments={"os": MARKUP}, **fields)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    results = [*homepage(), *changes(), *doubts(), *versions(), *shapes(), *markup()]
    current = [HOMEPAGE, replace(HOMEPAGE, name="silent")]
    problems = ["a.parquet: is cut short.", MARKUP]
    return written(tmp_path_factory.mktemp("page"), results, problems, current)


@pytest.fixture(scope="module")
def large_file(tmp_path_factory):
    table = share_table({f"host{rank}.example": 0.08 / rank for rank in range(1, 100_001)}, 1e-4)
    results = (result(table, day(-offset)) for offset in range(12))
    return written(tmp_path_factory.mktemp("large"), results)


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    with page_in(request.param, tmp_path_factory.mktemp("profile")) as page:
        yield page


@pytest.fixture
def page(browser):
    yield browser
    assert not browser.take_errors()


def card(name):
    return f'.card:has(h2 a[href="#metric={name}"])'


def changes_of(name):
    return f'.changed > div:has(h3 a[href="#metric={name}"])'


def lines(page):
    return [trace for trace in page.traces("Trend") if "dash" in trace.get("line", {})]


def colours(page):
    points = [trace for trace in page.traces("Trend") if "hovertext" in trace]
    return {t["hovertext"][0].partition(",")[0]: t["marker"]["line"]["color"] for t in points}


def test_an_earlier_period_shows_its_own_guarantee_and_losses(page, tmp_path):
    def shuffled(period, crowd, central, warnings=(), **fields):
        yearly = {"yearly_epsilon": 90, "yearly_central_epsilon": 9, "yearly_central_delta": 1e-6}
        facts = {"crowd": crowd, "central_epsilon": central, "central_delta": 1e-6, **yearly}
        table = share_table({"news": 0.5})
        return result(table, period, facts=facts | {"warnings": warnings}, **fields)

    short = shuffled(day(-2), 33, 0.75, {"small_crowd": "A batch was short."})
    results = [short, shuffled(MONDAY, 500, 0.5, dropped=150_000), shuffled(TUESDAY, 900, 0.25)]
    file = written(tmp_path, results)
    for period, central, statement in (
        (day(-2), 0.75, "among at least 33."),
        (MONDAY, 0.5, "This is for the newest period. The one shown has"),
        (TUESDAY, 0.25, "among at least 900."),
    ):
        page.open(file, f"metric=homepage&period={period}")
        assert f"central ε {central} " in page.text("header.title")
        assert statement in page.text(panel("Privacy"))
    assert "dropped are not counted: up to 75%" in page.text(panel("Active devices"))


def test_overview_has_active_devices_health_and_the_newest_figures(page, file):
    page.open(file)
    assert "2 problems in this run" in page.text(".problems")
    assert page.text(".tiles").startswith("Daily active devices 50,000 3 Mar 2099")
    health = page.texts(".health li")
    assert "suspect junk, 3 Mar 2099: Too many bits are set." in health
    assert "stopped stopped: No results since 23 Nov 2098." in health
    assert "no results silent" in health
    page.click(f"{panel('Data health')} summary")
    assert "incomplete corrected (40%), late (40%)" in page.texts(".health li")
    for text in ("news 40.0%", "rare under 1.4%", "50,000 reports", "share: 21% to 29%."):
        assert text in page.text(card("homepage"))
    assert "500 reports · 2% sample" in page.text(card("plugins"))


def test_a_change_in_one_segment_is_on_the_overview(page, file):
    page.open(file)
    assert page.texts(f"{changes_of('crashed')} li") == [
        "▲ true up 12.0 ± 2.0 points os = mobile",
        "▲ true up 11.0 ± 2.0 points",
    ]
    page.click(f"{changes_of('crashed')} li a")
    assert "group=os+%3D+mobile" in page.address


def test_every_change_can_be_reached(page, file):
    page.open(file)
    assert len(page.texts(f"{changes_of('many')} li")) == 3
    assert page.text(f"{changes_of('many')} summary") == "22 more changes"
    page.click(f"{changes_of('many')} summary")
    assert len(page.texts(f"{changes_of('many')} bdi")) == 20
    page.click(f"{changes_of('many')} details li:last-child a")
    page.click(f"{panel('Changes')} summary")
    assert page.texts(".changes bdi") == [f"v{n}" for n in range(25)]


def test_a_slower_median_is_said_in_its_unit(page, file):
    [first] = page.open(file).texts(f"{changes_of('startup')} li")
    assert first == "▲ median 20% slower: up 92 ± 16 ms"


def test_old_changes_are_not_news(page, file):
    text = page.open(file).text(changes_of("stopped"))
    assert text == "stopped No results since 23 Nov 2098. 1 earlier change"
    assert "No results since" in page.open(file, "metric=stopped").text(".notice")


def test_metric_page_draws_the_figures_that_it_was_given(page, file):
    [bars] = page.open(file, "metric=homepage").traces("Top values")
    assert bars["x"] == [0.4, 0.2, 0.1, 0.004]
    assert bars["error_x"]["arrayminus"] == pytest.approx([0.01, 0.01, 0.01, 0.004])
    # No line crosses the days without reports.
    assert [line["y"] for line in lines(page)[:2]] == [[0.2], [0.15, 0.4]]
    assert [0.16, 0.41, 0.39, 0.14] in [trace["y"] for trace in page.traces("Trend")]
    assert [group["x"][0] for group in page.traces("Segments")] == [0.45, 0.33]
    assert "not drawn, have 500 reports" in page.text(panel("Segments"))
    assert page.traces("Active devices")[0]["y"] == [10_000, 40_000, 50_000]
    assert "Detection floor 1.2%" in page.text(".tiles")
    assert "Unexplained share 25% 95% confidence interval: 21% to 29%" in page.text(".tiles")
    assert "at most 7.39 times as likely" in page.text(panel("Privacy"))
    *clear, noise = bars["marker"]["color"]
    assert noise not in clear
    assert "within noise under 1.4%" in page.texts(TABLE)[-1]
    assert "rare" not in page.texts(LEGEND)


def test_lines_are_added_and_removed_and_keep_their_colours(page, file):
    before = colours(page.open(file, "metric=homepage"))
    page.click('[aria-label="Remove the line of news"]')
    page.enter("#choose-period", MONDAY)
    assert colours(page) == {name: hue for name, hue in before.items() if name != "news"}
    assert "Nothing changed by more than noise explains" in page.text(panel("Changes"))
    page.click('[aria-label="Plot rare"]')
    large, small = (chart["yaxis"]["range"][1] for chart in page.charts("Trend"))
    assert small < 0.02 < 0.2 < large
    for _ in range(3):
        page.click(".chip")
    page.enter("#choose-period", TUESDAY)
    assert "No value is plotted" in page.text(panel("Trend"))


def test_a_short_week_says_so_and_the_date_outlasts_a_change_of_span(page, file):
    page.open(file, "metric=homepage")
    page.enter("#choose-span", "week")
    assert "90,000 Week of 2 Mar 2099 2 of 7 days" in page.text(".tiles")
    assert page.traces("Active devices")[0]["y"] == [45_000, 45_000]
    page.open(file, f"metric=homepage&period={day(-4)}")
    page.enter("#choose-span", "week")
    assert "Week of 23 Feb 2099" in page.text(".tiles")
    page.enter("#choose-span", "day")
    assert "10,000 27 Feb 2099" in page.text(".tiles")


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("metric=homepage&group=os+%3D+tv", "no result for “os = tv”"),
        (f"metric=homepage&group=os+%3D+ios&period={MONDAY}", "“os = ios” on 2 Mar 2099"),
        ("metric=homepage&period=2098-01-05", "no result for 5 Jan 2098"),
        ("metric=homepage&period=soon", "no result for “soon”"),
        ("metric=homepage&span=month", "no result by “month”"),
        ("metric=absent", "no results for the metric “absent”"),
    ],
)
def test_an_address_that_the_page_lacks_gets_a_notice_and_no_other_data(page, file, address, words):
    assert words in page.open(file, address).text("[role=alert]")
    assert not page.texts(f".chart, {TABLE}")


def test_noise_is_never_ranked(page, file):
    assert "No value stands out" in page.open(file).text(card("noise"))
    assert "No value stands out" in page.open(file, "metric=noise").text(panel("Top values"))
    assert not page.traces("Trend")
    assert page.texts(f"{TABLE} bdi") == ["b", "m", "z"]


def test_a_mean_of_few_reports_is_not_bold_and_has_its_warning(page, file):
    assert "2.1 to 17 tabs Only 30 reports." in page.open(file).text(card("tabs"))
    weight = "(selector) => getComputedStyle(document.querySelector(selector)).fontWeight"
    assert page.evaluate(weight, f"{card('tabs')} .figure") == "400"
    assert page.evaluate(weight, f"{card('number')} .figure") != "400"


def test_incomplete_periods_draw_no_trend(page, file):
    page.open(file, "metric=late")
    assert "This day is 40% complete" in page.text(".notice")
    assert max(y for trace in page.traces("Trend") for y in trace["y"]) < 0.36
    assert page.charts("Trend")[0]["shapes"][0]["label"]["text"] == "incomplete"
    assert page.traces("Active devices")[0]["y"] == [20_000] * 4
    page.click("[type=checkbox]")
    assert [line["y"] for line in lines(page)] == [[0.34, 0.34]]
    assert page.traces("Trend")[-1]["y"] == [0.42, 0.51]

    assert "corrected for the reports" in page.open(file, "metric=corrected").text(".notice")
    assert [(len(t["y"]), t["line"]["dash"]) for t in lines(page)] == [(2, "solid"), (3, "dot")]


def test_a_suspect_result_is_marked_with_its_reason_and_left_off_the_line(page, file):
    assert "Suspect: Too many bits are set." in page.open(file).text(card("junk"))
    assert "Too many bits are set." in page.open(file, "metric=junk").text(".alarm")
    assert "1% of dishonest reports could move a share by up to 3.1 points" in page.text()
    assert [line["y"] for line in lines(page)] == [[0.2, 0.2]]


def test_versions_make_one_card_and_one_line(page, file):
    assert len(page.open(file).texts(card("python"))) == 1
    page.open(file, "metric=python")
    assert [0.1, 0.1, 0.1] in [line["y"] for line in lines(page)]
    assert [mark["text"] for mark in page.charts("Trend")[0]["annotations"]] == ["v2"]
    assert "v2 from 2 Mar 2099: added 3.14; epsilon 1 to 2" in page.text(panel("Trend"))
    assert "v1 30%, v2 70%" in page.text()
    assert ["not in every version" in row for row in page.texts(TABLE)] == [True, False]


def test_intervals_are_rounded_outward(page, file):
    tiles = page.open(file, "metric=startup").text(".tiles")
    assert "Median 552 ms 95% confidence interval: 540 to 564 ms" in tiles
    assert "p90 1,200 ms 95% confidence interval: 500 to 6,400 ms" in tiles
    assert "7,000 to ∞ ms" in tiles
    assert (
        "1,040 runs 95% confidence interval: 1,027 to 1,052"
        in page.open(file, "metric=number").text()
    )


def test_each_shape_of_table_gets_its_own_picture(page, file):
    def visit(name):
        return page.open(file, f"metric={name}")

    assert visit("startup").traces("Distribution")[0]["y"] == [0.2, 0.4, 0.3]
    buckets = ["below −1 ms", "−1 to 2.5 ms", "2.5 ms or more", "(none)"]
    assert page.texts(f"{TABLE} th") == ["median", "p90", "p99", *buckets]
    assert "Without a value 10.0%" in page.text(".tiles")
    assert visit("joint").texts(".cross tbody tr")[0].startswith("a 60.0%")
    assert page.traces("Margins: second part")[0]["x"] == [0.6]
    for name in ("unknown", "anything"):
        assert "Mean unknown" in visit(name).text(".tiles")
    assert visit("vector").traces("Means")[0]["x"] == [-0.5, 0]
    assert visit("words").texts(f"{TABLE} th") == ["extraord…cut off", "the"]
    assert "No value stands out" in visit("wordless").text(panel("Top values"))
    assert "can add up to over 100%" in visit("plugins").text(panel("Top values"))
    assert "Active devices 25,000" in page.text(".tiles")


def test_markup_stays_text_everywhere(page, file):
    page.open(file).click(".problems summary")
    for part in (".problems", ".health", changes_of("markup"), f"{card('markup')} .glance"):
        assert MARKUP in page.text(part)
    page.click(f"{card('markup')} a")
    assert page.texts(f"{TABLE} th") == [*MARKED_UP, "a\\u202eb"]
    assert page.texts(f"{panel('Top values')} .annotation-text")[1:6] == MARKED_UP[1:]
    assert MARKUP in page.text(panel("Segments"))
    assert page.evaluate("() => document.querySelector('main img, main script, .chart a')") is None
    assert page.evaluate("() => document.title") == "markup · Hushtally"
    assert MARKUP in page.open(file, f"metric={MARKUP.replace('=', '%3D')}").text("[role=alert]")


def test_keyboard_alone_reaches_a_metric_its_menus_and_its_table(page, file):
    page.open(file, fresh=True).tab_to('nav [data-id="homepage"]').press("Enter")
    assert page.text("h1") == "homepage"
    assert page.has_focus("h1")
    page.tab_to("#choose-segment").press("ArrowDown")
    assert "45.0%" in page.texts(TABLE)[0]
    assert page.has_focus("#choose-segment")
    page.back()
    assert "40.0%" in page.texts(TABLE)[0]
    page.tab_to(".chip").press("Enter")
    assert "news" not in page.texts(LEGEND)
    page.tab_to(SEARCH).press(*"CAFE")
    assert page.texts(f"{TABLE} bdi") == ["Café"]
    page.tab_to(f"{TABLE} button").press("Enter")
    assert "Café" not in page.texts(LEGEND)


def test_the_address_holds_the_whole_view_also_after_the_next_run(page, file, tmp_path):
    page.open(file, "metric=homepage").enter(SEARCH, "RAR")
    page.click('[aria-label="Plot rare"]')
    address, view = page.address, (page.texts(TABLE), colours(page))
    assert "rare" in view[1]
    page.click('nav a[data-id="joint"]')
    page.back()
    assert (page.texts(TABLE), colours(page)) == view

    later = written(tmp_path, [*homepage(), result(share_table({"other": 0.9}), day(1))])
    page.open(later, address)
    assert (page.texts(TABLE), colours(page)) == view
    assert "50,000 3 Mar 2099" in page.text(".tiles")
    assert "The newest is 4 Mar 2099" in page.text()


def test_on_a_phone_nothing_sticks_out_and_long_values_can_be_told_apart(page, file):
    overflow = "() => document.documentElement.scrollWidth - innerWidth"
    page.open(file, width=PHONE_WIDTH)
    assert page.evaluate("() => innerWidth") == PHONE_WIDTH
    assert page.evaluate(overflow) <= 0
    in_card = page.texts(f"{card('urls')} bdi")
    page.open(file, "metric=urls", width=PHONE_WIDTH)
    for labels in (in_card, page.texts(".annotation-text"), page.texts(LEGEND)):
        for label, part in zip(labels, ("linux", "macos", "windows"), strict=True):
            assert part[:4] in label
    assert page.open(file, "metric=homepage", width=PHONE_WIDTH).evaluate(overflow) <= 0


def test_100_000_candidates_over_several_periods_stay_small_and_searchable(page, large_file):
    assert large_file.stat().st_size < 8_000_000
    page.open(large_file, "metric=homepage&page=2")
    assert page.evaluate("() => document.querySelectorAll('main *').length") < 3000
    assert page.text("[role=status]") == "16 to 30 of 100,000"
    page.click(".pager button:last-child")
    assert "page=3" in page.address
    page.enter(SEARCH, "host99999.")
    assert page.texts(f"{TABLE} bdi") == ["host99999.example"]
    page.click(f"{TABLE} button")
    assert "no figure for host99999.example in 11 of 12 periods" in page.text(panel("Trend"))
    page.enter("#choose-period", MONDAY)
    assert "leading values of 100,000" in page.text(panel("All values"))


def test_decode_writes_one_page_for_all_versions(page, tmp_path):
    (tmp_path / "themes.csv").write_text("value,count\nlight,3000\ndark,1000\n")
    common, files = ("--metric", "theme", "--out"), []
    for epsilon in (3, 4):
        file = tmp_path / f"{epsilon}.toml"
        keys = f'kind = "category"\nvalues = ["light", "dark"]\nepsilon = {epsilon}.0'
        file.write_text(f"[metrics.theme]\n{keys}\n")
        files += ["--metrics", file]
        encode = ("encode", tmp_path / "themes.csv", "--append", "--seed", epsilon)
        hushtally_sim(*encode, *files[-2:], *common, tmp_path / "store")
    hushtally("decode", tmp_path / "store", *files, *common, tmp_path / "theme.html")
    [bars] = page.open(tmp_path / "theme.html").traces("Top values")
    assert bars["x"][:2] == pytest.approx([0.75, 0.25], abs=0.03)
    assert "Reports 8,000" in page.text(".tiles")
    assert "v1 50%, v2 50%" in page.text()
    assert "ε 4 per report" in page.text(".title")


def test_one_result_from_googles_files_opens_at_once(page, tmp_path):
    estimates = made_up(share_table({"v1": 0.5, "v2": 0.25}), reports=900, epsilon=1.074)
    page.open(written(tmp_path, [Result(estimates)]))
    assert page.traces("Top values")[0]["x"] == [0.5, 0.25]
    assert "900 All reports" in page.text(".tiles")


def test_a_run_without_changes_or_without_results_says_so(page, tmp_path):
    calm = [named("calm", share_table({"a": 0.5}), compared=True)]
    assert "No significant change in any" in page.open(written(tmp_path, calm)).text(CHANGED)
    assert "no results yet" in page.open(written(tmp_path / "empty", [])).text()
