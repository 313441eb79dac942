"""Real pages in Chromium and Firefox, and a Node script, with a real collector and shuffler."""

import json
import secrets
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from hushtally.aggregator import decode, tally
from hushtally.client import load_metrics
from support.collector import Collector, wait_until
from support.devices import PatientClient, event
from support.pages import site, tabs
from support.sealing import Deployment, series
from support.typescript import ask, bundled, descriptors

pytestmark = pytest.mark.slow

SOURCES = ["python", "node", "chromium", "firefox"]
DEVICES = 5
AFTER_RUN, NOW = 'send = "after_run"', 'send = "now"'
FLEET = f"""
[metrics.source]
kind = "category"
values = {json.dumps(SOURCES)}
epsilon = 20
{NOW}
[metrics.items]
kind = "set"
values = ["é", "日本語", "unused"]
max_items = 1
epsilon = 20
{AFTER_RUN}
"""
PAGES = f"""
{event("daily", 20, 'keep = "any"')}
{event("visit", 20, AFTER_RUN)}
{event("setting", 20, NOW)}
"""
CROWDED = event("crowded", 20, f"{AFTER_RUN}\ncrowd = 2")
FLUSH = "() => client.flush(60000)"


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("world")
    (folder / "site").mkdir()
    bundled("page", folder / "site", "browser")
    (folder / "site/index.html").write_text('<script type="module" src="page.mjs"></script>')
    (folder / "site/other.html").write_text("<title>Other</title>")
    deployment = Deployment(folder, FLEET + PAGES + CROWDED)
    with ExitStack() as stack:
        pages = stack.enter_context(site(folder / "site"))
        allowed = ("--allow-origin", pages.url)
        collector = stack.enter_context(deployment.collector(*allowed, "--drain-every", "1"))
        shuffler = stack.enter_context(deployment.shuffler(collector.url, *allowed))

        def declared(toml, route):
            """The metrics and the endpoint of a route."""
            path = folder / f"{secrets.token_hex(4)}.toml"
            key = "" if route == "plain" else f'[sealing]\nkey = "{deployment.key.config.text}"'
            path.write_text(f"{toml}\n{key}", encoding="utf-8")
            return load_metrics(path), (shuffler if route == "shuffled" else collector).url

        yield SimpleNamespace(**locals())


@pytest.fixture(scope="module")
def browsers(world):
    with ExitStack() as stack:
        started = {}

        def browser(name):
            if name not in started:
                (world.folder / name).mkdir()
                started[name] = stack.enter_context(tabs(name, world.folder / name))
                ports = (world.pages.server_port, world.collector.port, world.shuffler.port)
                started[name].reach(*ports)
            return started[name]

        yield browser


class Visitor:
    """One browser's visits to an app of its own."""

    def __init__(self, world, browser):
        self.world, self.browser, self.app = world, browser, secrets.token_hex(4)
        self.run = browser.evaluate

    def visit(self, toml=PAGES, route="plain", before="() => {}", **options):
        metrics, endpoint = self.world.declared(toml, route)
        self.browser.goto(self.world.pages.url)
        self.run(before)
        usual = {"app": self.app, "endpoint": endpoint, "consent": True}
        self.run("(given) => start(given)", {"metrics": descriptors(metrics)} | usual | options)

    def record(self, **values):
        """Waits until it is stored, and sends nothing."""
        script = "async (values) => { for (const n in values) client.record(n, values[n]);"
        self.run(f"{script} await client.privacySpent(); }}", values)

    def leave(self):
        assert self.run("() => warnings") == []
        self.browser.goto(f"{self.world.pages.url}/other.html")

    def databases(self):
        names = self.run("async () => (await indexedDB.databases()).map((each) => each.name)")
        return [name for name in names if self.app in name]


@pytest.fixture(params=["chromium", "firefox"])
def visitor(request, world, browsers):
    visitor = Visitor(world, browsers(request.param))
    world.pages.posts.clear()
    yield visitor
    visitor.run("() => window.client?.optOut()")
    visitor.browser.goto("about:blank")


def accepted(world, metric):
    return series(world.collector, f'metric_reports_accepted_total{{metric="{metric}"}}')


def posted(world, metric):
    firsts = [json.loads(body) for _, body in world.pages.posts]
    uploads = [each for first in firsts for each in (first, *first.get("more", ()))]
    return [(u["id"], u["reports"][0]["bits"]) for u in uploads if u["metric"] == metric]


def test_all_clients_add_up_in_one_tally_that_decodes_to_the_truth(world, browsers):
    node = bundled("node-devices", world.folder)
    for route in ("plain", "sealed"):
        metrics, endpoint = world.declared(FLEET, route)
        for source in SOURCES:
            values = {"source": source, "items": ["e\u0301" if route == "plain" else " 日本語"]}
            names = [f"{route}-{source}-{number}" for number in range(DEVICES)]
            usual = {"endpoint": endpoint, "consent": True}
            fleet = {"metrics": descriptors(metrics), "values": values}
            if source == "python":
                for name in names:
                    with PatientClient(metrics, state_dir=world.folder / name, **usual) as client:
                        for metric, value in values.items():
                            client.record(metric, value)
            elif source == "node":
                options = [usual | {"stateDir": str(world.folder / name)} for name in names]
                assert ask(node, [fleet | {"options": options}]) == [[]]
            else:
                browser = browsers(source)
                browser.goto(world.pages.url)
                fleet["options"] = [usual | {"app": name} for name in names]
                assert browser.evaluate("(fleet) => runDevices(fleet)", fleet) == []
    total = 2 * len(SOURCES) * DEVICES
    wait_until(lambda: sum(r["metric"] in metrics for r in world.collector.rows()) == 2 * total)
    truths = {"source": dict.fromkeys(SOURCES, 0.25), "items": {"é": 0.5, "日本語": 0.5}}
    for name, truth in truths.items():
        estimates = decode(tally(world.collector.store, metrics[name]))
        assert estimates.reports == total
        for value, share in truth.items():
            # One report in 32 of a set gives its size instead.
            tolerance = 0.001 if name == "source" else 0.25
            assert estimates.combine([value]).value == pytest.approx(share, abs=tolerance)


def test_two_tabs_and_a_reload_give_one_report_a_period(world, visitor):
    browser, before = visitor.browser, {n: accepted(world, n) for n in ("daily", "setting")}
    first = browser.new_tab()
    visitor.visit(days=-1)
    second = browser.new_tab()
    visitor.visit(days=-1)
    visitor.record(daily=False, setting=True)
    browser.switch_to(first)
    visitor.record(daily=True, setting=False)
    visitor.visit(days=-1)
    visitor.record(daily=False, setting=False)
    spent = visitor.run("() => client.privacySpent()")
    assert spent["byMetric"] == {"daily": 20, "visit": 20, "setting": 20}
    for tab in (first, second, first):
        browser.switch_to(tab)
        visitor.visit()
        visitor.run(FLUSH)
    wait_until(lambda: accepted(world, "daily") > before["daily"])
    visitor.run("() => client.optOut()")
    for tab in (first, second):
        browser.switch_to(tab)
        assert visitor.run("() => warnings") == []
        wait_until(lambda: visitor.run("() => !client.enabled"))
        browser.close_tab()
    assert {name: accepted(world, name) - count for name, count in before.items()} == {
        "daily": 1,
        "setting": 1,
    }
    rows = wait_until(lambda: [r for r in world.collector.rows() if r["metric"] == "daily"])
    assert {row["bits"] for row in rows} == {b"\x01"}


@pytest.mark.parametrize("route", ["plain", "sealed", "shuffled"])
def test_a_closing_tab_sends_its_run(world, visitor, route):
    toml = CROWDED if route == "shuffled" else event("visit", 20, AFTER_RUN)

    def received():
        if route == "shuffled":
            return series(world.shuffler, "reports_accepted_total")
        return accepted(world, "visit")

    before = received()
    visitor.browser.new_tab()
    visitor.visit(toml, route)
    visitor.record(**{"crowded" if route == "shuffled" else "visit": True})
    if route != "plain":
        # The default and then the record are sealed ahead, and a shuffler is greeted.
        expected = {"seals": 2, "answers": int(route == "shuffled")}
        wait_until(lambda: visitor.run("() => finished") == expected)
    assert received() == before
    visitor.browser.close_tab()
    wait_until(lambda: received() == before + 1)
    # The next visit cannot know that it arrived.
    visitor.visit(toml, route)
    wait_until(
        lambda: visitor.run("async () => !(await client.flush(), await client.status()).waiting")
    )
    assert received() == before + 1


def test_what_leaves_with_a_page_is_retried_unchanged_and_shows_no_cookie(world, visitor):
    toml = '[metrics.visit]\nkind = "string"\nepsilon = 1\nkeep = "last"\n' + AFTER_RUN
    last_moment = """() => {
        document.cookie = "user=1";
        addEventListener("pagehide", () => client.record("visit", "late"));
    }"""
    visitor.visit(toml, endpoint=world.pages.url, before=last_moment)
    visitor.record(visit="early")
    visitor.leave()
    wait_until(lambda: posted(world, "visit"))
    visitor.visit(toml, endpoint=world.pages.url)
    wait_until(lambda: visitor.run(FLUSH) or len(posted(world, "visit")) > 1)
    first, *retries = posted(world, "visit")
    assert set(retries) == {first}
    assert not [h for h, _ in world.pages.posts if "Cookie" in h or "Referer" in h]


def test_a_record_in_the_last_moment_is_kept_for_the_next_visit(world, visitor):
    last_moment = '() => addEventListener("pagehide", () => client.record("daily", true))'
    visitor.visit(endpoint=world.pages.url, days=-1)
    visitor.run(last_moment)
    visitor.leave()
    visitor.visit(endpoint=world.pages.url)
    assert wait_until(lambda: posted(world, "daily"))[0][1] == "01"


def test_a_hidden_page_sends_what_is_due(world, visitor):
    visitor.visit(endpoint=world.pages.url)
    visitor.run(FLUSH)
    visitor.record(setting=True)
    assert not world.pages.posts
    visitor.run("""() => {
        Object.defineProperty(document, "visibilityState", { value: "hidden" });
        document.dispatchEvent(new Event("visibilitychange", { bubbles: true }));
    }""")
    assert wait_until(lambda: posted(world, "setting"))[0][1] == "01"
    assert not posted(world, "visit")


def test_nothing_is_stored_or_sent_without_consent(world, visitor):
    signal = '() => { Object.defineProperty(navigator, "globalPrivacyControl", { value: true }); }'
    for options in ({"before": signal}, {"consent": "stored"}, {"paused": True}):
        visitor.visit(endpoint=world.pages.url, **options)
        visitor.record(setting=True)
        assert visitor.run(FLUSH) == 0
        assert ("Global Privacy Control" in visitor.run("() => describe(client)")) == (
            "before" in options
        )
        assert not visitor.databases()
        visitor.leave()
    visitor.visit(endpoint=world.pages.url, consent="stored")
    visitor.run('() => { client.optIn(); client.record("setting", false); }')
    wait_until(lambda: visitor.run(FLUSH))
    assert [bits for _, bits in posted(world, "setting")] == ["00"]
    visitor.visit(endpoint=world.pages.url, consent="stored")
    assert visitor.run("() => [client.enabled, client.storedConsent]") == [True, True]


def test_lost_or_missing_storage_makes_no_new_secret(world, visitor):
    visitor.visit(event("setting", 20, NOW), endpoint=world.pages.url)
    delete = """(name) => new Promise((resolve) => {
        indexedDB.deleteDatabase(name).onsuccess = () => resolve();
    })"""
    visitor.run(delete, *visitor.databases())
    no_storage = '() => { Object.defineProperty(window, "indexedDB", { value: undefined }); }'
    for options in ({}, {"before": no_storage, "app": "other"}):
        visitor.visit(endpoint=world.pages.url, **options)
        visitor.record(setting=True)
        assert visitor.run(FLUSH) == 0
        (warning,) = visitor.run("() => warnings")
        assert warning.startswith("The state cannot be used")
    assert not world.pages.posts


def test_new_storage_can_be_made_to_wait_a_night(world, visitor):
    unsure = (
        "() => { navigator.storage.persist = navigator.storage.persisted = async () => false; }"
    )
    for days, sent in ((-1, 0), (0, 1)):
        options = {"requireLastingStorage": True, "days": days, "endpoint": world.pages.url}
        visitor.visit(before=unsure, **options)
        visitor.record(setting=True)
        visitor.run(FLUSH)
        assert len(set(posted(world, "setting"))) == sent


def test_a_collector_without_allow_origin_is_named_and_loses_nothing(world, visitor, tmp_path):
    with Collector(tmp_path, world.deployment.metrics_file) as closed:
        visitor.browser.reach(closed.port)
        visitor.visit(endpoint=closed.url)
        visitor.record(setting=True)
        assert visitor.run(FLUSH) == 0
        status = visitor.run("() => client.status()")
        assert status["waiting"] == 1
        assert "--allow-origin" in status["problems"]["upload"]
