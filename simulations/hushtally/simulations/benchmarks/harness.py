"""What benchmarks share: figures, side-by-side timing, peak memory, and the peers' environment."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from hushtally.shared.errors import HushtallyError


class UnavailableError(HushtallyError):
    """A peer, program or data set is absent, so the rest of this benchmark is skipped."""


class Figure(NamedTuple):
    name: str
    value: float
    """A ratio, wherever there is something to compare with."""
    detail: str = ""
    """The measurements behind it, with their units."""
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self) -> bool:
        return (self.at_least is None or self.value >= self.at_least) and (
            self.at_most is None or self.value <= self.at_most
        )


@dataclass(frozen=True)
class Bench:
    scratch: Path
    """An empty folder, which is removed afterwards."""
    reference: Path | None
    peers: Path | None
    """The Python of the environment that holds the peers."""
    quick: bool = False
    """Small sizes, to see that a benchmark runs. Its figures then mean little."""

    def data(self, relative: str) -> Path:
        """A reference file or folder, such as data/words_en.csv."""
        if self.reference is None or not (self.reference / relative).exists():
            raise UnavailableError(f"needs {relative} under --reference")
        return self.reference / relative

    def run_peer(self, script: str, *arguments: object) -> Any:
        """Run peers/SCRIPT.py among the peers, and return the JSON on its last line."""
        if self.peers is None:
            raise UnavailableError("needs --peers")
        path = Path(__file__).parent / "peers" / f"{script}.py"
        # -P keeps the script's folder off the path, where its name could hide the peer's own.
        command = list(map(str, [self.peers, "-P", path, *arguments]))
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            # A peer that is stopped for its memory says nothing.
            said = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
            raise UnavailableError(f"{script} failed: {said[-1]}")
        return json.loads(done.stdout.splitlines()[-1])


def best_seconds(
    *contenders: Callable[[], object],
    rounds: int = 3,
    clock: Callable[[], float] = time.perf_counter,
) -> list[float]:
    """Each one's fastest time. They take turns, so that a busy moment hits all alike."""
    best = [float("inf")] * len(contenders)
    for _ in range(rounds):
        for index, contender in enumerate(contenders):
            start = clock()
            contender()
            best[index] = min(best[index], clock() - start)
    return best


class Usage(NamedTuple):
    seconds: float
    peak_megabytes: float


# A child starts with its parent's peak memory, so a small process stands in between.
_WATCHER = """
import os, resource, subprocess, sys
if cores := int(sys.argv[1]):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
subprocess.run(sys.argv[2:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure_command(command: Sequence[object], cores: int = 0) -> Usage:
    """The time and peak memory of a process, on so many cores or on all."""
    start = time.perf_counter()
    watched = [sys.executable, "-S", "-c", _WATCHER, str(cores), *map(str, command)]
    done = subprocess.run(watched, capture_output=True, text=True, check=False)
    if done.returncode:
        raise HushtallyError(f"A measured command failed: {done.stderr.strip()}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Usage(time.perf_counter() - start, int(done.stdout) * unit / 1e6)
