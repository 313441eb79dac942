"""Descriptors as files for the TypeScript client, with the types of what an app may record."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from hushtally.aggregator.output.export.descriptors import Descriptor
from hushtally.shared.domain import NONE

SUFFIXES = (".json", ".ts", ".mts", ".js", ".mjs")

_DECLARATIONS = {".js": ".d.ts", ".mjs": ".d.mts"}
_DECLARED = "declare const metrics: Exported;\n"
# Under Node's rules, TypeScript takes the whole declared module for a JSON file's value.
_JSON_KEYS = """export declare const format: number;
export declare const types: Exported["types"];
declare const list: Exported["metrics"];
export { list as metrics };
"""
_NOTICE = "// Written by `hushtally export`. Edit metrics.toml, and run that again.\n"


def exported_files(compiled: Descriptor, suffix: str) -> dict[str, str]:
    """The text of each file by its suffix. A file that cannot hold types has them beside it."""
    data = json.dumps(compiled, separators=(",", ":"), allow_nan=False)
    types, default = _NOTICE + _types(compiled), "export default metrics;\n"
    if suffix == ".json":
        return {suffix: f"{data}\n", ".d.json.ts": types + _DECLARED + default + _JSON_KEYS}
    if suffix in _DECLARATIONS:
        module = f"{_NOTICE}export default {data};\n"
        return {suffix: module, _DECLARATIONS[suffix]: types + _DECLARED + default}
    return {suffix: f"{types}const metrics: Exported = {data};\n{default}"}


def _types(compiled: Descriptor) -> str:
    values = {metric["name"]: _value(metric["domain"]) for metric in compiled["metrics"]}
    values |= dict.fromkeys(compiled["retired"], "unknown")
    # A segment's text often comes from the device, and any that is not allowed becomes (other).
    segments = dict.fromkeys(compiled["segments"], "string")
    return (
        'import type { Metrics } from "hushtally";\n\n'
        f"type Values = {_record(values)};\n"
        f"type Segments = {_record(segments)};\n"
        "type Exported = Metrics<Values, Segments>;\n\n"
    )


def _value(domain: Mapping[str, Any]) -> str:
    match domain["type"]:
        case "category":
            return _one_of(label for label in domain["labels"] if label != NONE)
        case "boolean":
            return "boolean"
        case "number" | "buckets":
            return "number"
        case "vector":
            names = domain["dimensions"]
            entries = ", ".join(["number"] * len(names))
            return f"readonly [{entries}] | Record<{_one_of(names)}, number>"
        case "pair":
            parts = (f"{_value(part)} | null | undefined" for part in domain["parts"])
            return f"readonly [{', '.join(parts)}]"
        case "set":
            item = _value(domain["item"])
            # Not Iterable alone, which any misspelt text would pass as.
            return f"{item} | (Iterable<{item}> & object)"
    return "string"


def _one_of(texts: Iterable[str]) -> str:
    return " | ".join(map(json.dumps, texts))


def _record(types: Mapping[str, str]) -> str:
    lines = "".join(f"  {json.dumps(name)}: {text};\n" for name, text in types.items())
    return f"{{\n{lines}}}" if types else "Record<string, never>"
