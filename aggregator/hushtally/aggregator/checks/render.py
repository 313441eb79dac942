"""The sections that `check` prints, some of which `plan` prints too."""

import textwrap
from collections.abc import Sequence

from hushtally.aggregator.checks.costs import cost_sentences
from hushtally.aggregator.checks.edits import MetricEdit
from hushtally.aggregator.checks.lints import TRAP, WARNING, Lint
from hushtally.shared.metric import Metric

_WIDTH = 96
COST_TITLE = "What a year costs one device, at the most:"


def section(title: str, *paragraphs: str) -> str:
    indented = (
        textwrap.fill(
            text, _WIDTH, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False
        )
        for text in paragraphs
    )
    return "\n".join([title, *indented])


def cost_section(metrics: Sequence[Metric]) -> str:
    """The text that goes below a table of `cost_columns`."""
    lines = list(cost_sentences(metrics))
    if any(metric.sample_rate < 1 for metric in metrics):
        lines.append(
            "A sampled metric's yearly_cost is an average over devices that run daily. Answers "
            "are drawn by calendar year, so twelve months that span two can cost more."
        )
    return section(COST_TITLE, *lines)


def edits_section(source: str, edits: Sequence[MetricEdit]) -> str:
    if not edits:
        return f"Since {source}: no metric is new, and devices pay nothing more."
    lines = list(map(_edit_line, edits))
    if any(edit.change == "new version" for edit in edits):
        lines.append(
            "A new version has new noise, and is charged as a new metric. Give the server both "
            "files while the earlier one is in use."
        )
    if any(edit.refund for edit in edits):
        lines.append(
            "A period is not refunded if the library's first release opened it, or if the device "
            "is opted out as it updates."
        )
    return section(f"Since {source}:", *lines)


def lint_sections(lints: Sequence[Lint]) -> list[str]:
    sections = []
    for severity, title in ((WARNING, "Warnings:"), (TRAP, "Traps:")):
        if lines := [lint_line(lint) for lint in lints if lint.severity == severity]:
            sections.append(section(title, *lines))
    return sections


def lint_line(lint: Lint) -> str:
    return f"{', '.join(lint.metrics)}: {lint.message}" if lint.metrics else lint.message


def _edit_line(edit: MetricEdit) -> str:
    keys = f" ({', '.join(edit.keys)})" if edit.keys else ""
    delta = f" and delta {edit.delta:g}" if edit.delta else ""
    refund = f", and gets back up to {edit.refund:g} for the unsent period" if edit.refund else ""
    cost = f" A device pays up to epsilon {edit.epsilon:g}{delta} for the update{refund}."
    return f"{edit.metric}: {edit.change}{keys}.{cost if edit.epsilon else ''}"
