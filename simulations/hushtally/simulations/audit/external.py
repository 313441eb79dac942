"""Reports from a client in another language, which runs as a program. See docs/specification.md."""

import json
import subprocess
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from hushtally.aggregator.output.export.descriptors import Descriptor, compile_metrics
from hushtally.shared.errors import InputError
from hushtally.shared.frozen import replace
from hushtally.shared.metric import Metric
from hushtally.shared.sealing import PUBLIC_KEY_BYTES, KeyConfig, Sealing

Command = tuple[str, ...]


def ask_program(command: Command, metric: Metric, **request: object) -> Any:
    """One line of JSON each way."""
    line = json.dumps({"descriptors": _compiled(metric), "metric": metric.name, **request})
    try:
        program = _started(command)
        assert program.stdin
        assert program.stdout
        print(line, file=program.stdin, flush=True)
        return json.loads(program.stdout.readline())
    except OSError as error:
        raise InputError(f"{command[0]} cannot be run as an encoder: {error.strerror}.") from None
    except ValueError:
        raise InputError(f"{command[0]} did not answer with a line of JSON.") from None


def external_reports(
    command: Command, metric: Metric, value: object, devices: int, runs: Sequence[int]
) -> list[list[tuple[int, bytes]]]:
    """The cohort and bits of each device's reports. It restarts between runs of these lengths."""
    answer = ask_program(command, metric, value=value, devices=devices, runs=runs)
    cohorts, width = range(metric.mechanism.cohorts), metric.mechanism.width
    try:
        reports = [[(cohort, bytes.fromhex(bits)) for cohort, bits in each] for each in answer]
        is_whole = list(map(len, reports)) == [sum(runs)] * devices
        if is_whole and all(c in cohorts and len(b) == width for each in reports for c, b in each):
            return reports
    except (TypeError, ValueError):
        pass
    raise InputError(f"{command[0]} did not answer with the reports that were asked for.")


@cache
def _started(command: Command) -> "subprocess.Popen[str]":
    """It ends with this process, when its input does."""
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


@lru_cache(maxsize=1)
def _compiled(metric: Metric) -> Descriptor:
    """An encoder needs no budget and no key, so neither may get in the way."""
    sealing = metric.sealing and Sealing(KeyConfig(0, bytes(PUBLIC_KEY_BYTES)))
    return compile_metrics([replace(metric, budget=None, sealing=sealing, retired=False)])
