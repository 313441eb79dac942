"""The examples in the manual run, and its links lead somewhere.

A page's `sh` and `python` blocks run in order in one empty folder. A block with a title is a file
there. `console` and `text` blocks are only shown.
"""

import os
import re
import subprocess
import sys
import sysconfig

import pytest

from hushtally.client import load_metrics
from support.reference import ROOT

pytestmark = pytest.mark.slow

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
RUNNERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_examples_run(page, tmp_path):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "HOME": str(tmp_path)}
    for language, title, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        assert language, f"a block has no language:\n{text}"
        file = tmp_path / (title or "untitled")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
        if language == "toml":
            assert load_metrics(file)
        elif language in RUNNERS and not title:
            command = [*RUNNERS[language], text]
            done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
            assert done.returncode == 0, f"{text}\n{done.stderr.decode()}"


@each_page
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_readme_lists_every_page():
    readme = prose(PAGES[0])
    assert not [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme]


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
