"""The manual's examples run, its links lead somewhere, and its reference is up to date.

A page's `sh` and `python` blocks run in order in one empty folder. A block with a title is a file
there. `console` and `text` blocks are only shown.
"""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import sysconfig
from contextlib import ExitStack, suppress

import pyarrow.parquet as pq
import pytest

from hushtally.client import load_metrics
from support.browser import chromium
from support.reference import ROOT

DOCS = ROOT / "docs"
README, TUTORIAL = ROOT / "README.md", DOCS / "tutorial.md"
PAGES = [README, *sorted(DOCS.rglob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
RUNNERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.mark.slow
@each([page for page in PAGES if page not in (README, TUTORIAL)])
def test_examples_run(page, tmp_path):
    run_examples(page, tmp_path)


@pytest.mark.slow
def test_the_readme_states_what_its_example_costs(tmp_path):
    run_examples(README, tmp_path)
    command = "hushtally-sim plan --metrics metrics.toml --devices 200k --json"
    with ExitStack() as processes:
        planned = json.loads(run("sh", command, tmp_path, processes))
    cost, text = planned["yearly_cost"], " ".join(prose(README).split())
    assert (
        f"**epsilon {cost['epsilon']:g} a year**, in {cost['metrics'][0]['times']} answer" in text
    )
    assert f"standard error of {planned['metrics'][0]['std_error'] * 100:.1f} points" in text


@pytest.mark.slow
def test_the_tutorial_gives_what_it_says(tmp_path):
    printed = run_examples(TUTORIAL, tmp_path)
    for language, _, shown in BLOCK.findall(TUTORIAL.read_text(encoding="utf-8")):
        assert language != "text" or shown in printed
    rows = pq.read_table(tmp_path / "results" / "estimates.parquet").to_pylist()
    (text,) = (row for row in rows if row["value"] == "text" and row["segment_os"] is None)
    assert text["share"] == pytest.approx(0.58, abs=0.04)
    assert (tmp_path / "results" / "index.html").exists()


@each(PAGES)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert not [link for link in links if not exists(link, page)]


def test_the_source_cites_pages_that_exist():
    folders = ("aggregator", "client", "deploy", "shared", "simulations", "tests")
    files = (
        file
        for folder in folders
        for file in (ROOT / folder).rglob("*")
        if file.suffix in (".py", ".ts", ".toml", ".yaml") and "node_modules" not in file.parts
    )
    cited = {
        (link, file.name)
        for file in files
        for link in re.findall(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", file.read_text(encoding="utf-8"))
    }
    assert cited
    assert not [(link, name) for link, name in cited if not exists(link, README)]


def test_the_contents_list_every_page():
    contents = prose(DOCS / "index.md")
    names = {page.relative_to(DOCS).as_posix() for page in PAGES[1:]} - {"index.md"}
    assert not [name for name in names if f"({name})" not in contents]


@pytest.mark.slow
def test_the_reference_is_complete_and_up_to_date():
    run_module("tools.reference", "--check")


@pytest.mark.slow
def test_the_site_builds_strictly_and_is_searchable_offline(tmp_path):
    run_module("mkdocs", "build", "--strict", "--site-dir", tmp_path)
    remote = re.compile(r'<(?:script|link|img)\b[^>]*\b(?:src|href)="(?:https?:)?//')
    pages = list(tmp_path.rglob("*.html"))
    assert len(pages) >= len(PAGES) - 1
    assert not [page.name for page in pages if remote.search(page.read_text(encoding="utf-8"))]
    with chromium() as tab:
        requests = []
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto((tmp_path / "how-to" / "plan.html").as_uri())
        tab.get_by_role("textbox", name="Search").press_sequentially("Fieller")
        tab.locator('.md-search-result a[href*="methods.html"]').first.wait_for()
    assert all(url.startswith("file:") for url in requests)


def run_module(*arguments):
    command = [sys.executable, "-m", *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def run_examples(page, folder):
    """Gives all that they print. A free port takes the place of the collector's default."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    printed = ""
    with ExitStack() as processes:
        for language, title, text in BLOCK.findall(page.read_text(encoding="utf-8")):
            assert language, f"a block has no language:\n{text}"
            text = text.replace("8750", port)
            file = folder / (title or "untitled")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")
            if language == "toml":
                assert load_metrics(file)
            elif language in RUNNERS and not title:
                printed += run(language, text, folder, processes, HUSHTALLY_PORT=port)
    return printed


def run(language, text, folder, processes, **variables):
    """What the block leaves running in the background is ended with `processes`."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    process = subprocess.Popen(
        [*RUNNERS[language], text],
        cwd=folder,
        env=os.environ | {"PATH": path, "HOME": str(folder), **variables},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    processes.callback(end_group, process)
    printed, errors = process.communicate(timeout=300)
    assert process.returncode == 0, f"{text}\n{errors}"
    return printed


def end_group(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def exists(link, page):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
