"""An audit's results in words, and as a document for scripts."""

import math
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from hushtally.aggregator.io.output import terminal_text
from hushtally.shared.messages import shown
from hushtally.simulations.audit.attack import Audit, AuditResult
from hushtally.simulations.audit.sampling import report_bit

_TITLES = {"epsilon": "one report", "lifetime_epsilon": "a lifetime"}
_SAMPLING_NOTE = (
    "Every audited device answers. The collector sees who does, so sample_rate lowers no epsilon."
)


def audit_text(audit: Audit, results: list[AuditResult]) -> str:
    metric = audit.metric
    delta = f", delta {metric.delta:g}" if metric.delta else ""
    table = {
        "epsilon of": [_TITLES[result.claim] for result in results],
        "claimed": [result.claimed for result in results],
        "at least": [math.floor(1000 * result.bound) / 1000 for result in results],
        "verdict": ["BROKEN" if result.broken else "holds" for result in results],
    }
    return "\n".join(
        [
            f"{metric.name}: kind {metric.kind}, mechanism {metric.mechanism.name}{delta}\n",
            terminal_text(pa.table(table)) + "\n",
            *(line for result in results for line in _explanation(audit, result)),
            *([] if metric.memoize else ["There is no permanent noise, so no lifetime claim."]),
            *([] if metric.sample_rate == 1 else [_SAMPLING_NOTE]),
            f"A correct client is called broken with probability at most {audit.false_alarm:g}.",
            "An audit can disprove a claim, but never prove one.",
        ]
    )


def audit_document(audit: Audit, results: list[AuditResult]) -> dict[str, Any]:
    metric = audit.metric
    return {
        "metric": metric.name,
        "kind": metric.kind,
        "mechanism": metric.mechanism.name,
        "delta": metric.delta,
        "sample_rate": metric.sample_rate,
        "false_alarm": audit.false_alarm,
        "broken": any(result.broken for result in results),
        "findings": [
            {
                "claim": result.claim,
                "claimed": result.claimed,
                "lower_bound": result.bound,
                "ceiling": result.ceiling,
                "broken": result.broken,
                "values": list(map(str, result.pair)),
                "devices": result.devices,
                "reports": result.reports,
            }
            for result in results
        ],
    }


def _explanation(audit: Audit, result: AuditResult) -> Iterator[str]:
    event = result.event
    suspected, other = (shown(result.pair[side]) for side in (event.favours, 1 - event.favours))
    seen = "one report" if result.reports == 1 else f"{result.reports:,} reports"
    bit = ""
    if result.broken and event.bit is not None:
        bit = f", watching bit {report_bit(event.bit, audit.metric.mechanism.width)},"
    yield (
        f"From {seen}, the attack{bit} picked out {result.hits:,} of {result.devices:,} devices "
        f"that hold {suspected}, and {result.false_hits:,} of as many that hold {other}."
    )
    if result.ceiling <= result.claimed:
        yield (
            f"  So few devices cannot show an epsilon above {result.ceiling:.1f}, even if there "
            "were no noise. Add --devices, or audit the same keys at a smaller epsilon."
        )
