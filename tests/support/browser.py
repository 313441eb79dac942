"""Dashboard pages in headless Chromium, which is kept off the network."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

_PATIENCE_MS = 120_000
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    """One tab, for many pages in turn: a new window costs more than a page does."""
    path = shutil.which("chromium")
    if not path:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("chromium is not on PATH.")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=path, args=_FLAGS).new_page(offline=True)
        tab.set_default_timeout(_PATIENCE_MS)
        yield tab


@contextmanager
def opened(page, file, *, address="", width=1280):
    """The page, once drawn. Any script error, or any request for another file, fails the test."""
    page.set_viewport_size({"width": width, "height": 800})
    faults, requests = [], []
    listeners = {
        "pageerror": lambda error: faults.append(error.stack),
        "console": lambda line: line.type == "error" and faults.append(line.text),
        "request": lambda request: requests.append(request.url.partition("#")[0]),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    try:
        page.goto(f"{file.as_uri()}#{address}")
        wait_until_drawn(page)
        yield page
    finally:
        for event, listener in listeners.items():
            page.remove_listener(event, listener)
        page.goto("about:blank")
        assert not faults
    assert set(requests) == {file.as_uri()}


def wait_until_drawn(page):
    expect(page.locator("#view")).to_have_attribute("aria-busy", "false")


def panel(page, title):
    return page.get_by_role("region", name=title)


def traces(page, title):
    """What Plotly drew in a panel."""
    panel(page, title).locator(".main-svg").first.wait_for()
    return panel(page, title).locator(".chart").first.evaluate("chart => chart.data")
