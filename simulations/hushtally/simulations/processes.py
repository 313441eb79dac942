"""`hushtally` commands and servers as child processes, for the demo and the benchmarks."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from hushtally.shared.errors import HushtallyError


def hushtally(*arguments: object) -> list[str]:
    """The command line for `hushtally`, in this environment."""
    return [sys.executable, "-m", "hushtally.aggregator", *map(str, arguments)]


class RunningServer(NamedTuple):
    url: str
    pid: int


@contextmanager
def running(command: Sequence[str]) -> Iterator[RunningServer]:
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            announcement = process.stderr.readline()
            if not announcement.startswith("Listening on "):
                raise HushtallyError(f"A server did not start: {announcement}")
            yield RunningServer(announcement.split()[-1], process.pid)
        finally:
            process.terminate()
            process.communicate()


def prometheus_values(url: str) -> dict[str, float]:
    with closing(HTTPConnection(url.removeprefix("http://"))) as connection:
        connection.request("GET", "/metrics")
        families = text_string_to_metric_families(connection.getresponse().read().decode())
    return {sample.name: sample.value for family in families for sample in family.samples}
