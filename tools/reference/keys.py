"""The keys of metrics.toml, with the ranges and defaults that the loader asks for."""

import inspect
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

from hushtally.shared.kinds import KINDS, kind_named
from hushtally.shared.metrics_file import load_metrics
from hushtally.shared.settings import Settings
from tools.reference.page import Page, code, descriptions

EXAMPLE = Path(__file__).with_name("every_kind.toml")

_Facts = dict[str, tuple[str, str]]


def page() -> Page:
    described = descriptions("keys")
    page = Page("metrics.toml", described["introduction"])
    known, facts = _observe_loader()
    common = set.intersection(*(known[f"metrics.{kind}"] for kind in KINDS))
    tables = {
        "metrics": (common, facts["metrics.string"]),
        **{kind: (set(kind_named(kind).KEYS), facts[f"metrics.{kind}"]) for kind in KINDS},
        **{name: (known[name], facts[name]) for name in ("budget", "sealing")},
        "segments": (known["segments.os"], facts["segments.os"]),
    }
    for name, section in page.described(tables, described["tables"]).items():
        names, observed = tables[name]
        page.add(f"## {section.get('title', name)}", section.get("about", ""))
        keys = page.described(names, section.get("keys", {}))
        page.table(("Key", "Values", "Default", "Meaning"), _rows(keys, observed))
    return page


def _rows(keys: dict[str, Any], observed: _Facts) -> Iterator[tuple[str, ...]]:
    """A description may state the values or the default, where they depend on other keys."""
    for key, entry in keys.items():
        entry = {"text": entry} if isinstance(entry, str) else entry
        values, default = observed.get(key, ("", "none"))
        yield code(key), entry.get("values", values), entry.get("default", default), entry["text"]


def _observe_loader() -> tuple[dict[str, set[str]], dict[str, _Facts]]:
    """Load the example, and note for each table the keys allowed and how each one is read."""
    known: dict[str, set[str]] = defaultdict(set)
    facts: dict[str, _Facts] = defaultdict(dict)

    def observer(method: str) -> Any:
        original = getattr(Settings, method)

        def observe(settings: Settings, *arguments: Any, **keywords: Any) -> Any:
            call = inspect.signature(original).bind(settings, *arguments, **keywords).arguments
            if method == "allow_only":
                known[settings._path].update(call["known"])
            else:
                fact = _values(method, call), _default(call.get("default"))
                facts[settings._path].setdefault(call["key"], fact)
            return original(settings, *arguments, **keywords)

        return observe

    with ExitStack() as patches:
        for method in ("allow_only", "number", "integer", "flag", "choice", "text", "texts"):
            patches.enter_context(patch.object(Settings, method, observer(method)))
        load_metrics(EXAMPLE)
    return known, facts


def _values(method: str, call: dict[str, Any]) -> str:
    if method == "choice":
        return code(*call["choices"])
    if method in ("number", "integer"):
        style = "g" if method == "number" else ","
        return f"{call['low']:{style}} to {call['high']:{style}}"
    return {"flag": code("true", "false"), "text": "Text", "texts": "A list of texts"}[method]


def _default(default: object) -> str:
    if default in (None, ""):
        return "required" if default is None else "none"
    return code(json.dumps(default))
