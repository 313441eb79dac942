"""Both encoders give the same bits for the same secret, fresh bytes and generated value."""

import math
import random
import struct
import sys
import unicodedata

import pytest

from hushtally.client.randomness import keyed_stream
from support.encoding import SeededEncoder
from support.metrics import define_metric
from support.port_vectors import descriptor, untagged
from support.typescript import ask, bundled

VALUES_EACH = 400
WORDS = ["a", "é", "1", "True", "日本語", "a|b", "\\", "yes", "No", "(none)", "(other)", ""]
LISTED = {"kind": "category", "values": WORDS}
KINDS = [
    {"kind": "string"},
    {"kind": "string", "bits": 37, "hashes": 4, "cohorts": 5},
    {"kind": "string", "mechanism": "cms", "bits": 100},
    {"kind": "string", "mechanism": "hcms"},
    {"kind": "discovery", "max_length": 9},
    LISTED | {"mechanism": "direct"},
    LISTED | {"mechanism": "unary"},
    {"kind": "boolean"},
    {"kind": "joint", "first": LISTED, "second": {"kind": "boolean"}},
    {"kind": "joint", "first": {"kind": "string"}, "second": {"kind": "string"}},
    {"kind": "number", "low": -3.7, "high": 41},
    {"kind": "number", "mechanism": "laplace", "low": -3.7, "high": 41},
    {"kind": "histogram", "low": 0.01, "high": 100, "scale": "log", "buckets": 23},
    {"kind": "histogram", "low": -50, "high": 50, "buckets": 256},
    {"kind": "vector", "dimensions": 4, "max_norm": 7.3, "delta": 1e-6},
    {"kind": "set", "max_items": 3},
    {"kind": "set", "max_items": 2, "values": WORDS},
]

# Unicode promises the same normal forms for every character that both languages know.
ASSIGNED = [c for c in map(chr, range(sys.maxunicode + 1)) if unicodedata.category(c)[0] != "C"]
BLOCKS = list({ord(c) >> 7: at for at, c in enumerate(ASSIGNED) if ord(c) < 0x20000}.values())
CHANGING = [c for c in ASSIGNED if unicodedata.combining(c) or unicodedata.decomposition(c)]
ODD = '\0\t\n\x1c\x7f\x85\xa0\u200b\u2028\u3000\ufeff\uffff\ud800\U0010ffff |\\"…'


def text(generator):
    end = generator.choice(BLOCKS) + 1
    script = ASSIGNED[max(0, end - 128) : end]
    pools = generator.choices(
        [script, CHANGING, ODD, ASSIGNED], [6, 3, 1, 1], k=generator.randrange(12)
    )
    made = "".join(map(generator.choice, pools))
    return unicodedata.normalize("NFD", made) if generator.random() < 0.3 else made


def number(generator):
    made = generator.choice(
        [
            generator.uniform(-60, 60),
            round(generator.uniform(-6, 6), 1),
            generator.randrange(-6, 7),
            generator.random() * 10 ** generator.randrange(-9, 24),
            struct.unpack("d", generator.randbytes(8))[0],
        ]
    )
    if not math.isfinite(made):
        return {"$float": repr(made)}
    # JavaScript has one type of number, and a safe integer counts as Python's int.
    return int(made) if made == int(made) and abs(made) < 2**53 else made


def scalar(generator):
    others = [None, True, False, {"$bytes": generator.randbytes(5).hex()}, {"$integer": str(7**30)}]
    make = generator.choices([text, number, WORDS, others], [10, 3, 4, 1])[0]
    return make(generator) if callable(make) else generator.choice(make)


def value(kind, generator):
    if generator.random() < 0.1:
        return scalar(generator)
    if kind in ("number", "histogram"):
        return number(generator)
    if kind == "vector":
        return [number(generator) for _ in range(4)]
    if kind in ("joint", "set"):
        return [scalar(generator) for _ in range(2 if kind == "joint" else generator.randrange(9))]
    return scalar(generator)


def settings(keys, generator):
    epsilon = {"epsilon": generator.choice([0.3, 1, 4, 9, generator.uniform(0.1, 12)])}
    if keys["kind"] == "vector":
        return keys | epsilon
    return (
        keys
        | epsilon
        | generator.choice([{"memoize": True}] * 2 + [{"memoize": False}, {"crowd": 9}])
    )


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return bundled("seeded-encoder", tmp_path_factory.mktemp("node"))


def test_generated_values_give_the_same_bits(program):
    generator = random.Random(18)
    requests, expected = [], []
    for keys in (settings(keys, generator) for keys in KINDS for _ in range(8)):
        metric = define_metric("m", **keys)
        compiled = descriptor("m", keys)
        for _ in range(VALUES_EACH // 8):
            secret, fresh_key = generator.randbytes(32), generator.randbytes(8)
            recorded = value(keys["kind"], generator)
            encoder = SeededEncoder(metric, secret, keyed_stream(fresh_key))
            report = encoder.encode(untagged(recorded))
            expected.append({"cohort": report.cohort, "bits": report.bits.hex()})
            inputs = {"value": recorded, "secret": secret.hex(), "fresh_key": fresh_key.hex()}
            requests.append([compiled, inputs])
    answers = ask(program, requests)
    pairs = zip(requests, answers, expected, strict=True)
    assert not [request for request, answer, wanted in pairs if answer != wanted][:3]
