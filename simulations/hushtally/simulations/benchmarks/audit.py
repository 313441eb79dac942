"""How near the audit's lower bound comes to a claim of epsilon 1."""

from collections.abc import Iterator

from hushtally.shared.metric import Metric
from hushtally.shared.metrics_file import define_metric
from hushtally.simulations.audit.attack import DEVICES, Audit, AuditResult
from hushtally.simulations.audit.external import Command
from hushtally.simulations.benchmarks.harness import Bench, Figure
from hushtally.simulations.definition import one_for_each_mechanism
from hushtally.simulations.parallel import Workers

_TARGET = 0.85


def run(bench: Bench) -> Iterator[Figure]:
    return audits(bench)


def audits(bench: Bench, encoder: Command = ()) -> Iterator[Figure]:
    """A whole audit of the default metric, then one of a single report of each mechanism."""
    devices = 3000 if bench.quick else DEVICES
    with Workers(None) as workers:
        metric = define_metric("defaults", kind="string", epsilon=1)
        for result in Audit(metric, workers, devices, encoder=encoder).results():
            yield _figure(metric, result)
        for definition in one_for_each_mechanism():
            # A third of the devices saves time, but a direct response to many values needs all.
            some = devices if definition.mechanism == "direct" else devices // 3
            audit = Audit(
                definition.changed({"epsilon": 1}).metric(), workers, some, encoder=encoder
            )
            yield _figure(audit.metric, audit.of_one_report(audit.pairs()))


def _figure(metric: Metric, result: AuditResult) -> Figure:
    return Figure(
        f"Audit of {metric.name}: bound over {result.claim}",
        result.bound / result.claimed,
        f"{result.devices:,} devices of each value, {result.reports} report(s) each",
        # A claim with a delta is tight only for events about as rare as that delta.
        at_least=None if metric.delta else _TARGET,
        at_most=1,
    )
