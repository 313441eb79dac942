"""The app in docs/how-to/embed.md, packaged and run as its user would, against a real collector."""

import ast
import os
import re
import shutil
import subprocess
import sys
import zipapp

import pytest

from support.collector import Collector
from support.reference import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs signals and XDG folders")

# One metric for each module that is imported on demand.
EVERY_KIND = """
[metrics]
a = { kind = "string", epsilon = 1 }
b = { kind = "string", epsilon = 1, mechanism = "hcms" }
c = { kind = "number", epsilon = 1, low = 0, high = 1 }
d = { kind = "number", epsilon = 1, low = 0, high = 1, mechanism = "laplace" }
e = { kind = "histogram", epsilon = 1, edges = [0, 1, 2] }
f = { kind = "vector", epsilon = 1, dimensions = 2, max_norm = 1, delta = 1e-6 }
i = { kind = "set", epsilon = 1 }
g = { kind = "discovery", epsilon = 1 }
h = { kind = "joint", epsilon = 1, first = { kind = "boolean" }, second = { kind = "boolean" } }
"""


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "source"
    folder.mkdir()
    page = (ROOT / "docs/how-to/embed.md").read_text("utf-8")
    for name, text in re.findall(r'```\w+ title="(.+?)"\n(.*?)```', page, re.S):
        (folder / name).write_text(text)
    return folder


def use(program, source, tmp_path):
    """Never asked, on, status and off, each from a working folder of its own."""
    words = tmp_path / "words.txt"
    words.write_text("one two three")

    def wordcount(*arguments, home="willing"):
        folder = tmp_path / f"folder-{len(list(tmp_path.iterdir()))}"
        folder.mkdir()
        environment = {"HOME": str(tmp_path / home), "WORDCOUNT_COLLECTOR": collector.url}
        return subprocess.check_output(
            [*program, *arguments], cwd=folder, env=environment, text=True, stderr=subprocess.STDOUT
        )

    with Collector(tmp_path, source / "metrics.toml") as collector:
        collector.request("GET", "/health")  # It is answering before the app's deadline starts.
        assert wordcount(words, home="never asked") == "3\n"
        assert wordcount("telemetry", "on") == "Telemetry is on.\n"
        assert wordcount(words, "--json") == '{"words": 3}\n'
        status = wordcount("telemetry", "status")
        assert "off, by your choice" in wordcount("telemetry", "off")
        assert collector.stop() == 0
    assert "Problems" not in status
    assert not (tmp_path / "never asked").exists()
    assert (tmp_path / "willing/.local/state/wordcount/hushtally/state.sqlite3").exists()
    assert [(row["metric"], row["platform"]) for row in collector.rows()] == [("output", "linux")]


def test_a_pyinstaller_build_of_the_example_app_reports(source, tmp_path):
    metrics = source / "metrics.toml"
    metrics.write_text(EVERY_KIND + metrics.read_text())
    build = [sys.executable, "-m", "PyInstaller", "--add-data", "metrics.toml:.", "wordcount.py"]
    environment = os.environ | {"PYINSTALLER_CONFIG_DIR": str(tmp_path / "cache")}
    subprocess.run(build, cwd=source, env=environment, check=True, capture_output=True)
    assert not list((source / "dist").rglob("numpy"))
    use([source / "dist/wordcount/wordcount"], source, tmp_path)


def test_a_zipapp_with_a_package_resource_reports(source, tmp_path):
    archive, package = tmp_path / "archive", tmp_path / "archive/tool"
    for part in ("client", "shared"):
        shutil.copytree(ROOT / part / "hushtally", archive / "hushtally", dirs_exist_ok=True)
    shutil.copytree(source, package)
    resource = '__import__("importlib.resources").resources.files("tool") / "metrics.toml"'
    program = (source / "wordcount.py").read_text()
    (package / "__init__.py").touch()
    (archive / "__main__.py").write_text(
        program.replace('Path(__file__).with_name("metrics.toml")', resource)
    )
    zipapp.create_archive(archive, tmp_path / "tool.pyz")
    use([sys.executable, "-I", "-S", tmp_path / "tool.pyz"], source, tmp_path)


@pytest.mark.parametrize("part", ["client", "shared"])
def test_the_device_imports_nothing_by_a_computed_name(part):
    for file in (ROOT / part).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            name = getattr(node, "id", None) or getattr(node, "attr", None)
            assert name not in ("import_module", "__import__"), file
