"""The vectors in tests/golden/vectors/ports, which pin what languages disagree on.

Where JSON cannot say what an app recorded, an object with one key that starts with $ does.
"""

import json
import tomllib
from datetime import date

from hushtally.aggregator.output.export.descriptors import compile_metrics
from hushtally.client.sampling import is_sampled
from hushtally.client.sealed_uploads import padded_request
from hushtally.shared.frozen import replace
from hushtally.shared.metrics_file import read_metrics
from hushtally.shared.oblivious.shuffling import shuffled_request
from hushtally.shared.report import Report
from hushtally.shared.sealing import KeyConfig, Sealing
from hushtally.shared.upload import upload_body
from support.metrics import define_metric
from support.reference import ROOT
from support.vectors import make_case

VECTORS = ROOT / "tests/golden/vectors"

_TAGS = {
    "$float": float,
    "$integer": int,
    "$bytes": bytes.fromhex,
    "$repeat": lambda parts: "".join(text * times for text, times in parts),
}


def untagged(value):
    if isinstance(value, list):
        return list(map(untagged, value))
    if isinstance(value, dict) and len(value) == 1 and (tag := next(iter(value))) in _TAGS:
        return _TAGS[tag](value[tag])
    return value


def as_json(document):
    return json.loads(json.dumps(document))


def descriptor(name, keys):
    """Without the summary, whose words may change."""
    keyed = replace(define_metric(name, **keys), sealing=Sealing(KeyConfig(0, bytes(32))))
    (metric,) = as_json(compile_metrics([keyed]))["metrics"]
    return {key: value for key, value in metric.items() if key != "summary"}


def value_case(name, keys, values):
    case = make_case(name, keys, untagged(values))
    domain = define_metric(name, **keys).mechanism.domain
    for report, value in zip(case["reports"], values, strict=True):
        normalized = as_json(domain.normalize(report["value"]))
        report["value"] = value
        if len(str(normalized)) < 200:
            report["normalized"] = normalized
    return case | {"descriptor": descriptor(name, keys)}


def sampling_case(toml, secrets, days):
    """For each secret and metric, a digit for each day: 1 if the device answers."""
    metrics = read_metrics(tomllib.loads(toml), "metrics.toml")
    compiled = as_json(compile_metrics(list(metrics.values())))

    def draws(metric, secret):
        drawn = (is_sampled(metric, date.fromisoformat(day), bytes.fromhex(secret)) for day in days)
        return "".join(str(int(each)) for each in drawn)

    return {
        "toml": toml,
        "sampling": compiled["sampling"],
        "value_limits": {metric["name"]: metric["value_limit"] for metric in compiled["metrics"]},
        "days": days,
        "draws": {s: {name: draws(m, s) for name, m in metrics.items()} for s in secrets},
    }


def plaintext_case(toml, upload_id, report):
    metrics = read_metrics(tomllib.loads(toml), "metrics.toml")
    segments = {each.name: each for each in metrics[report["metric"]].segments}
    parts = {"bits": bytes.fromhex(report["bits"]), "segments": tuple(report["segments"].items())}
    body = upload_body(upload_id, [Report(**report | parts)])
    return {
        "toml": toml,
        "segments": as_json(compile_metrics(list(metrics.values())))["segments"],
        "id": upload_id,
        "report": report,
        "upload": body.decode(),
        "padded": padded_request(body, segments).hex(),
        "shuffled": shuffled_request(Report(**report | parts)).hex(),
    }
