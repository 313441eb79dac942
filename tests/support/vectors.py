"""Test vectors: what a client in any language must make of a secret, a value and fresh bytes.

A file in tests/golden/vectors is a list of cases. `make_case` writes one, and the tests make each
again from its inputs and expect the same outputs.
"""

import hashlib

from hushtally.client.randomness import keyed_stream
from support.encoding import SeededEncoder
from support.metrics import define_metric


def make_case(name, keys, values):
    """`keys` are the metric's keys in metrics.toml. Keys and values must be plain JSON."""
    metric = define_metric(name, **keys)
    return {
        "name": name,
        "keys": keys,
        "parameters": metric.parameters,
        "fingerprint": metric.fingerprint,
        "reports": [_make_report(metric, number, value) for number, value in enumerate(values)],
    }


def _make_report(metric, number, value):
    secret = hashlib.sha256(b"secret %d" % number).digest()
    fresh_key = b"fresh %d" % number
    # SHAKE-256 of `fresh_key` stands in for the operating system's generator.
    report = SeededEncoder(metric, secret, keyed_stream(fresh_key)).encode(value)
    return {
        "value": value,
        "secret": secret.hex(),
        "fresh_key": fresh_key.hex(),
        "cohort": report.cohort,
        "bits": report.bits.hex(),
    }
