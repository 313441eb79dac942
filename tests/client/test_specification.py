"""A second client that follows docs/specification.md and shares no code, to show it is enough."""

import hashlib
import io
import json
import unicodedata

import pytest

from support.reference import ROOT
from support.specification import below, bit_vector, bloom, direct, stream


@pytest.mark.parametrize("mechanism", ["rappor", "unary", "direct"])
def test_the_written_format_gives_the_vectors(mechanism):
    file = ROOT / f"tests/golden/vectors/{mechanism}.json"
    for case in json.loads(file.read_text(encoding="utf-8")):
        parameters = json.loads(case["parameters"])
        fingerprint = hashlib.sha256(case["parameters"].encode()).hexdigest()[:32]
        assert fingerprint == case["fingerprint"]
        labels = [*case["keys"].get("values", ["false"]), "(other)", "(none)"]
        if parameters["kind"] == "boolean":
            labels[1] = "true"
        for report in case["reports"]:
            value = "(none)" if report["value"] is None else report["value"]
            text = json.dumps(value) if isinstance(value, bool) else value
            text = unicodedata.normalize("NFC", text.strip())
            if mechanism != "rappor" and text not in labels:
                text = "(other)"
            device = (bytes.fromhex(report["secret"]), fingerprint.encode())
            cohort = below(parameters.get("cohorts", 1), stream(b"hushtally cohort", *device))
            permanent = stream(b"hushtally permanent", *device, text.encode())
            fresh = io.BytesIO(hashlib.shake_256(bytes.fromhex(report["fresh_key"])).digest(4096))
            if mechanism == "direct":
                bits = direct(labels.index(text), len(labels), parameters, permanent, fresh)
            else:
                hashed = mechanism == "rappor"
                true = bloom(text, cohort, parameters) if hashed else [labels.index(text)]
                bits = bit_vector(true, parameters, permanent, fresh)
            packed = bits.to_bytes((parameters["bits"] + 7) // 8, "little")
            assert (cohort, packed.hex()) == (report["cohort"], report["bits"])
