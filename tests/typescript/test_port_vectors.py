"""Python's side of the vectors that client/typescript/test/vectors.test.ts reads."""

import json

from support.port_vectors import VECTORS, descriptor, plaintext_case, sampling_case, value_case


def cases(pattern):
    found = [case for file in VECTORS.glob(pattern) for case in json.loads(file.read_bytes())]
    assert found
    return found


def test_every_vector_has_the_descriptor_that_export_gives():
    stored = {each["fingerprint"]: each for each in cases("ports/descriptors-*.json")}
    for case in cases("*.json") + cases("malformed/*.json"):
        assert stored[case["fingerprint"]] == descriptor(case["name"], case["keys"])


def test_odd_values():
    for case in cases("ports/values-*.json"):
        values = [report["value"] for report in case["reports"]]
        assert value_case(case["name"], case["keys"], values) == case


def test_sampling():
    for case in cases("ports/sampling-*.json"):
        assert sampling_case(case["toml"], case["draws"], case["days"]) == case


def test_plaintexts():
    for case in cases("ports/plaintexts-*.json"):
        assert plaintext_case(case["toml"], case["id"], case["report"]) == case
