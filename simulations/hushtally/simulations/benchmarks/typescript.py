"""The TypeScript client: its size, its encoder's speed beside Python's, and its audit."""

import gzip
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from hushtally.client import Encoder
from hushtally.shared.domain import NONE
from hushtally.shared.metric import Metric
from hushtally.simulations.audit.external import Command, ask_program
from hushtally.simulations.benchmarks.audit import audits
from hushtally.simulations.benchmarks.harness import Bench, Figure, UnavailableError
from hushtally.simulations.definition import one_for_each_mechanism
from hushtally.simulations.mechanisms import simulator_class

_PACKAGE = Path(__file__).parents[4] / "client/typescript"
_ESBUILD = _PACKAGE / "node_modules/.bin/esbuild"
_DISTINCT_VALUES = 100


def run(bench: Bench) -> Iterator[Figure]:
    if not shutil.which("node") or not _ESBUILD.exists():
        raise UnavailableError("needs Node, and `npm ci` in a checkout's client/typescript")
    yield _size("in a page", ["browser"], at_most=20)
    yield _size("in Node", ["node"])
    yield _size("in a page, with describe", ["browser", "describe"])
    yield _size("in a page, with sealing", ["browser", "sealed"])
    timer = _program(bench, "time-encoder")
    for definition in one_for_each_mechanism():
        yield _speed(bench, timer, definition.changed({"epsilon": 2}).metric())
    yield from audits(bench, _program(bench, "audit-encoder"))


def _bundle(source: str, *flags: str) -> bytes:
    command = [_ESBUILD, "--bundle", "--format=esm", *flags]
    done = subprocess.run(
        list(map(str, command)),
        input=source.encode(),
        capture_output=True,
        cwd=_PACKAGE,
        check=True,
    )
    return done.stdout


def _size(name: str, entries: list[str], at_most: float | None = None) -> Figure:
    source = "".join(f'export * from "./src/{entry}.ts";' for entry in entries)
    minified = _bundle(source, "--minify", "--external:node:*")
    kilobytes = len(gzip.compress(minified)) / 1000
    detail = f"{kilobytes * 1000:,.0f} bytes with dependencies, {len(minified):,} before gzip"
    return Figure(f"kB minified and gzipped, {name}", kilobytes, detail, at_most=at_most)


def _program(bench: Bench, name: str) -> Command:
    path = bench.scratch / f"{name}.mjs"
    path.write_bytes(_bundle("", f"tools/{name}.ts", "--platform=node"))
    return "node", str(path)


def _speed(bench: Bench, timer: Command, metric: Metric) -> Figure:
    """The worse of two cases: one value again and again, and more values than are remembered."""
    examples = simulator_class(metric.mechanism).examples(metric.mechanism, _DISTINCT_VALUES)
    distinct = [None if value == NONE else value for value in examples]
    calls = 50 if bench.quick else 1000
    cases = []
    for values in (distinct[:1] * calls, (distinct * calls)[:calls]):
        ours = theirs = float("inf")
        for _ in range(2 if bench.quick else 15):
            ours = min(ours, ask_program(timer, metric, values=values))
            encode = Encoder(metric, os.urandom(32)).encode
            start = time.perf_counter()
            for value in values:
                encode(value)
            theirs = min(theirs, time.perf_counter() - start)
        cases.append((ours / calls * 1e6, theirs / calls * 1e6))
    detail = "One value: {:.1f} µs against {:.1f}. Many: {:.1f} against {:.1f}".format(
        *cases[0], *cases[1]
    )
    ratio = min(theirs / ours for ours, theirs in cases)
    return Figure(f"Encode {metric.name}: speed over Python's", ratio, detail, at_least=1)
