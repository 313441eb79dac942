"""Warning, problem, lint and refusal codes, and the services' Prometheus series."""

import ast
from collections.abc import Collection, Iterator

from hushtally.aggregator.output.prometheus import _HELP as GAUGES
from hushtally.aggregator.result_warnings import WarningCode
from hushtally.aggregator.service.refusal import STATUSES
from tools.reference.page import ROOT, Page, code, descriptions

_SOURCE = ROOT / "aggregator" / "hushtally" / "aggregator"


def page() -> Page:
    described = descriptions("codes")
    page = Page("Codes", described["introduction"])
    warnings = set(map(str, WarningCode))
    issues = {texts[0] for _, texts in _calls("batch", ("Issue", "notice", "_note"))}
    statuses = {reason.value: f"{int(status)} " for reason, status in STATUSES.items()}
    groups: dict[str, Collection[str]] = {
        "warnings": warnings,
        "issues": issues,
        "lints": {texts[0] for _, texts in _calls("checks", ("Lint",))},
        "refusals": statuses,
    }
    for name, section in page.described(groups, described["groups"]).items():
        page.add(f"## {section['title']}", section["about"])
        prefixes = statuses if name == "refusals" else {}
        page.table(
            ("Code", "Meaning"),
            (
                (prefixes.get(each, "") + code(each), text)
                for each, text in page.described(groups[name], section["codes"]).items()
            ),
        )
    page.add("## Prometheus series", described["series"])
    page.table(("Series", "Of", "Meaning"), _series())
    page.add("## Gauges of run", described["gauges"])
    page.table(("Gauge", "Meaning"), ((code(f"hushtally_{n}"), text) for n, text in GAUGES.items()))
    return page


def _series() -> Iterator[tuple[str, str, str]]:
    for folder, owner in (("service", "both"), ("collector", "serve"), ("shuffler", "shuffle")):
        for kind, (name, meaning, *labels) in _calls(folder, ("counter", "gauge")):
            name += "_total" if kind == "counter" else ""
            name += f"{{{','.join(labels)}}}" if labels else ""
            yield code(f"hushtally_{name}"), owner, meaning


def _calls(folder: str, functions: Collection[str]) -> Iterator[tuple[str, list[str]]]:
    """The literal text arguments of each call to one of these functions."""
    for path in sorted((_SOURCE / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            match node:
                case ast.Call(ast.Name(name) | ast.Attribute(attr=name)) if name in functions:
                    constants = (each.value for each in node.args if isinstance(each, ast.Constant))
                    if texts := [each for each in constants if isinstance(each, str)]:
                        yield name, texts
