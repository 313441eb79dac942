"""The TypeScript client's programs, bundled from its source and run in Node."""

import json
import subprocess

from hushtally.aggregator.output.export.descriptors import compile_metrics
from support.devices import PATIENCE_SECONDS
from support.programs import program, unavailable
from support.reference import ROOT

PACKAGE = ROOT / "client/typescript"


def tool(name):
    program("node")
    path = PACKAGE / "node_modules/.bin" / name
    if not path.exists():
        unavailable(f"Run `npm ci` in {PACKAGE}.")
    return path


def bundled(name, folder, platform="node"):
    """One of the package's tools or test programs, as a single module."""
    (source,) = [*PACKAGE.glob(f"tools/{name}.ts"), *PACKAGE.glob(f"test/programs/{name}.ts")]
    target = folder / f"{name}.mjs"
    flags = ["--bundle", "--format=esm", f"--platform={platform}", f"--outfile={target}"]
    run(tool("esbuild"), source, *flags)
    return target


def run(*command, **options):
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=5 * PATIENCE_SECONDS, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def ask(module, requests):
    """A program's line of JSON for each line of JSON."""
    lines = "".join(json.dumps(request) + "\n" for request in requests)
    return [json.loads(line) for line in run("node", module, input=lines).split("\n")[:-1]]


def descriptors(metrics):
    return json.loads(json.dumps(compile_metrics(list(metrics.values()))))
