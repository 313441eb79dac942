"""The packed package, installed outside the checkout, as the guide says."""

import os
import re
import shutil
import subprocess
import sysconfig

import pytest

from hushtally.client import load_metrics
from support.collector import Collector
from support.commands import hushtally
from support.reference import ROOT
from support.typescript import PACKAGE, run, tool

pytestmark = pytest.mark.slow

GUIDE = (ROOT / "docs/how-to/typescript.md").read_text(encoding="utf-8")
TSC = ("npx", "tsc", "--strict", "--module", "nodenext", "--types", "node", "--noEmit")
CALLS = """
import { Client } from "hushtally";
import { describe } from "hushtally/describe";
import { Encoder } from "hushtally/encoder";
import { sealing } from "hushtally/sealed";
import metrics from %s;
const usual = { app: "a", endpoint: "", consent: true, sealing };
const client = new Client(metrics, { ...usual, segments: { os: "any" } });
await describe(client);
client.record("theme", null);
client.record("items", "a");
client.record("items", new Set(["a", "b"] as const));
client.record("point", { x: 1, y: 2 });
client.record("pair", ["a", null]);
new Encoder(metrics, "theme", new Uint8Array(32)).encode("dark");
"""
MISTAKES = [
    'client.record("theme", "drak")',
    'client.record("them", "dark")',
    'client.record("items", "c")',
    'client.record("items", ["a", "c"])',
    'client.record("point", [1, 2, 3])',
    'client.record("pair", ["a", "yes"])',
    'new Client(metrics, { ...usual, segments: { sytem: "any" } })',
    'new Encoder(metrics, "theme", new Uint8Array(32)).encode("drak")',
]
MORE_METRICS = """
[segments.os]
values = ["linux"]
[metrics.items]
kind = "set"
values = ["a", "b"]
epsilon = 1
[metrics.point]
kind = "vector"
dimensions = ["x", "y"]
max_norm = 1
epsilon = 1
delta = 1e-6
[metrics.pair]
kind = "joint"
first = { kind = "string" }
second = { kind = "boolean" }
epsilon = 1
"""


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """The guide's folder after its commands, and the reports that its collector stored."""
    tool("tsc")
    folder = tmp_path_factory.mktemp("guide")
    checkout, app = folder / "checkout", folder / "app"
    copy = checkout / "client/typescript"
    shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("node_modules", "dist", "build"))
    shutil.copy(ROOT / "LICENSE", checkout)
    app.mkdir()
    for name, text in re.findall(r'```\w+ title="(.+?)"\n(.*?)```', GUIDE, re.DOTALL):
        (app / name).write_text(text, encoding="utf-8")
    script = "\n".join(re.findall(r"^\$ (.*)", GUIDE, re.MULTILINE))
    with Collector(folder, app / "metrics.toml") as collector:
        variables = {
            "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
            "COLLECTOR": collector.url,
            "XDG_STATE_HOME": str(folder / "state"),
            "DO_NOT_TRACK": "0",
            "npm_config_audit": "false",
            "npm_config_prefer_offline": "true",
        }
        script = script.replace("CHECKOUT", str(checkout))
        run("bash", "-ec", script, cwd=app, env=os.environ | variables)
        assert collector.stop() == 0
    shutil.rmtree(checkout)
    return app, collector.rows()


def test_the_guides_example_reports_to_a_collector(app):
    folder, (row,) = app
    assert row["fingerprint"] == load_metrics(folder / "metrics.toml")["theme"].fingerprint


def test_a_bundler_gets_the_browsers_entry_point(app):
    source = 'export * from "hushtally"; export * from "hushtally/sealed";'
    bundle = run(tool("esbuild"), "--bundle", "--format=esm", input=source, cwd=app[0])
    assert "indexedDB" in bundle
    assert "node:fs" not in bundle


@pytest.mark.parametrize("suffix", ["ts", "js", "json"])
def test_wrong_names_and_values_fail_to_compile(app, suffix):
    folder, _ = app
    (folder / "more.toml").write_text((folder / "metrics.toml").read_text() + MORE_METRICS)
    hushtally("export", "--metrics", folder / "more.toml", "--out", folder / f"{suffix}.{suffix}")
    source = '"./json.json" with { type: "json" }' if suffix == "json" else f'"./{suffix}.js"'
    sound = CALLS % source
    (folder / "calls.ts").write_text(sound + ";\n".join(MISTAKES))
    command = [*TSC, "--allowArbitraryExtensions", "calls.ts"]
    printed = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    lines = {int(line) for line in re.findall(r"^calls\.ts\((\d+),", printed, re.MULTILINE)}
    first = sound.count("\n") + 1
    assert lines == set(range(first, first + len(MISTAKES))), printed
    assert not re.search(r"^(?!calls\.ts)\S", printed, re.MULTILINE), printed


@pytest.mark.parametrize("conditions", [(), ("--customConditions", "browser")])
def test_the_public_interface_is_the_pinned_one(app, conditions):
    shutil.copy(ROOT / "tests/golden/typescript-interface.ts", app[0])
    run(*TSC, *conditions, "typescript-interface.ts", cwd=app[0])


def test_the_lock_file_names_no_registry():
    assert '"resolved"' not in (PACKAGE / "package-lock.json").read_text()
