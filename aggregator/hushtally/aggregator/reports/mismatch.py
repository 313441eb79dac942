"""Saying how a file's parameters differ from a metric's."""

import json
from typing import Any

import pyarrow.parquet as pq

from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.model.catalog import Versions
from hushtally.shared.arithmetic import CERTAIN
from hushtally.shared.errors import InputError
from hushtally.shared.messages import shown


class MismatchError(InputError):
    """Reports or tallies that were made under another definition of the metric."""


def mismatch(
    file: pq.ParquetFile, location: Location, fingerprint: str, versions: Versions
) -> MismatchError:
    theirs = _stored_parameters(file, fingerprint)
    differences = min(
        (_differences(theirs, json.loads(metric.parameters)) for metric in versions.values()),
        key=len,
    )
    if not theirs or not differences:
        differences = [f"fingerprint {shown(fingerprint)}, not {' or '.join(versions)}"]
    return MismatchError(
        f"{location}: was made with other parameters than the metric's: {'; '.join(differences)}. "
        "Add the metrics.toml that it was made with, as one more --metrics."
    )


def _stored_parameters(file: pq.ParquetFile, fingerprint: str) -> dict[str, Any]:
    if not {"fingerprint", "parameters"} <= set(file.schema_arrow.names):
        return {}
    for batch in file.iter_batches(columns=["fingerprint", "parameters"]):
        row = batch["fingerprint"].cast("string").index(fingerprint).as_py()
        if row >= 0:
            try:
                return dict(json.loads(batch["parameters"][row].as_py()))
            except (ValueError, TypeError, RecursionError):
                break
    return {}


def _differences(theirs: dict[str, Any], ours: dict[str, Any]) -> list[str]:
    differing = [key for key in ours if theirs.get(key) != ours[key]]
    # Another kind or mechanism changes all the rest, which would only bury the cause.
    causes = [key for key in differing if key in ("format", "kind", "mechanism")]
    if not causes and "values" in differing:
        return ["its list of values differs"]  # Only a digest of it is stored.
    return [_difference(key, theirs.get(key), ours[key]) for key in causes or differing]


def _difference(key: str, theirs: object, ours: Any) -> str:
    if key.startswith(("permanent_", "fresh_")) and isinstance(theirs, int):
        both = f"{theirs / CERTAIN:.6g}, not {ours / CERTAIN:.6g}"
        return f"the probability {key} (set by the epsilons, or by f, p and q) is {both}"
    return f"{key} is {shown(theirs)}, not {shown(ours)}"
