"""Headless Chromium, which is kept off the network."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from support.programs import program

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
    path = program("chromium")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=path, args=_FLAGS).new_page(offline=True)
        tab.set_default_timeout(_PATIENCE_MS)
        yield tab
