"""An audit's findings in words, and as a document for scripts."""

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


def audit_text(audit: Audit, findings: list[AuditResult]) -> str:
    metric = audit.metric
    delta = f", delta {metric.delta:g}" if metric.delta else ""
    table = {
        "epsilon of": [_TITLES[finding.claim] for finding in findings],
        "claimed": [finding.claimed for finding in findings],
        "at least": [math.floor(1000 * finding.bound) / 1000 for finding in findings],
        "verdict": ["BROKEN" if finding.broken else "holds" for finding in findings],
    }
    return "\n".join(
        [
            f"{metric.name}: kind {metric.kind}, mechanism {metric.mechanism.name}{delta}\n",
            terminal_text(pa.table(table)) + "\n",
            *(line for finding in findings for line in _explanation(audit, finding)),
            *([] if metric.memoize else ["There is no permanent noise, so no lifetime claim."]),
            *([] if metric.sample_rate == 1 else [_SAMPLING_NOTE]),
            f"A sound client is called broken with probability {audit.false_alarm:g} at the most.",
            "An audit can disprove a claim, but never prove one.",
        ]
    )


def audit_document(audit: Audit, findings: list[AuditResult]) -> dict[str, Any]:
    metric = audit.metric
    return {
        "metric": metric.name,
        "kind": metric.kind,
        "mechanism": metric.mechanism.name,
        "delta": metric.delta,
        "sample_rate": metric.sample_rate,
        "false_alarm": audit.false_alarm,
        "broken": any(finding.broken for finding in findings),
        "findings": [
            {
                "claim": finding.claim,
                "claimed": finding.claimed,
                "lower_bound": finding.bound,
                "ceiling": finding.ceiling,
                "broken": finding.broken,
                "values": list(map(str, finding.pair)),
                "devices": finding.devices,
                "reports": finding.reports,
            }
            for finding in findings
        ],
    }


def _explanation(audit: Audit, finding: AuditResult) -> Iterator[str]:
    event = finding.event
    suspected, other = (shown(finding.pair[side]) for side in (event.favours, 1 - event.favours))
    seen = "one report" if finding.reports == 1 else f"{finding.reports:,} reports"
    bit = ""
    if finding.broken and event.bit is not None:
        bit = f", watching bit {report_bit(event.bit, audit.metric.mechanism.width)},"
    yield (
        f"From {seen}, the attack{bit} picked out {finding.hits:,} of {finding.devices:,} devices "
        f"that hold {suspected}, and {finding.false_hits:,} of as many that hold {other}."
    )
    if finding.ceiling <= finding.claimed:
        yield (
            f"  So few devices cannot show an epsilon above {finding.ceiling:.1f}, even if there "
            "were no noise. Add --devices, or audit the same keys at a smaller epsilon."
        )
