"""A second client that follows docs/specification.md, and nothing else."""

import hashlib
import io
import json
import re
import unicodedata

import mmh3
import pytest

from support.reference import ROOT
from support.specification import below, bit_vector, bloom, direct, number, stream

NONE = "(none)"


def text_of(value):
    return NONE if value is None else unicodedata.normalize("NFC", str(value).strip())


def position(data, slot, size):
    both = mmh3.hash128(data, 0x48555348, signed=False)
    word = (both + slot * (both >> 64 | 1)) % 2**64
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        word = (word ^ word >> shift) * factor % 2**64
    return (word >> 32) * size >> 32


class Device:
    """Each mechanism's method gives a report's number, and its length in bits."""

    def __init__(self, case, report):
        self.keys, self.parameters = case["keys"], json.loads(case["parameters"])
        self.identity = (bytes.fromhex(report["secret"]), case["fingerprint"].encode())
        self.fresh = io.BytesIO(hashlib.shake_256(bytes.fromhex(report["fresh_key"])).digest(4096))
        cohorts = self.parameters.get("cohorts", 1)
        self.cohort = below(cohorts, stream(b"hushtally cohort", *self.identity))

    def permanent(self, key):
        return stream(b"hushtally permanent", *self.identity, key.encode())

    def noisy(self, true, key):
        bits = bit_vector(true, self.parameters, self.permanent(key), self.fresh)
        return bits, self.parameters["bits"]

    def cms(self, value):
        return self.noisy(bloom(text_of(value), self.cohort, self.parameters), text_of(value))

    def hcms(self, value):
        text, size = text_of(value), self.parameters["bits"]
        device, permanent = stream(b"hushtally device", *self.identity), self.permanent(text)
        if not self.keys.get("memoize", True):
            device = permanent = self.fresh
        coefficient = below(size, device)
        sign = (position(text.encode(), self.cohort, size) & coefficient).bit_count() % 2
        sign ^= number(permanent, 4) < self.parameters["permanent_rise"]
        sign ^= number(self.fresh, 4) < self.parameters["fresh_rise"]
        return 2 * coefficient + sign, size.bit_length()

    def prefixes(self, value):
        text, most = text_of(value), self.parameters["max_length"]
        if text != NONE and len(text.encode()) > most:
            while len(text.encode()) > most:
                text = text[:-1]
            text += "…"
        if self.cohort >= 128 * most:
            return self.noisy([position(text.encode(), self.cohort, 256)], text)
        spelling = {NONE: b"\xfe", "": b"\xfd"}.get(text, text.encode())
        if text.endswith("…") and len(spelling) >= most:
            spelling = spelling[:-3].ljust(most + 1, b"\xff")
        prefix = spelling[: 1 + self.cohort // 128]
        stem = prefix[:-1] + (b"\1" if prefix == spelling else b"\0")
        return self.noisy([(position(stem, self.cohort % 128, 256) + prefix[-1]) % 256], text)

    def labels(self, part):
        if self.keys[part]["kind"] == "category":
            return [*self.keys[part]["values"], "(other)", NONE]
        return ["false", "true", NONE] if self.keys[part]["kind"] == "boolean" else None

    def pair(self, value):
        """Its two texts, and what keys its permanent stream."""
        items = value if isinstance(value, list) and len(value) == 2 else [None, None]
        texts = []
        for part, item in zip(("first", "second"), items, strict=True):
            text, labels = (
                json.dumps(item) if type(item) is bool else text_of(item),
                self.labels(part),
            )
            texts.append(text if labels is None or text in labels else "(other)")
        return texts, NONE if texts == [NONE, NONE] else json.dumps(texts, separators=(",", ":"))

    def joint_listed(self, value):
        (first, second), key = self.pair(value)
        rows, columns = self.labels("first"), self.labels("second")
        index, cells = (
            rows.index(first) * len(columns) + columns.index(second),
            len(rows) * len(columns),
        )
        if self.parameters["encoding"] == "unary":
            return self.noisy([index], key)
        sent = direct(index, cells, self.parameters, self.permanent(key), self.fresh)
        return sent, self.parameters["bits"]

    def joint_hashed(self, value):
        texts, key = self.pair(value)
        label = " | ".join(re.sub(r"[\\|]", r"\\\g<0>", text) for text in texts)
        sent = [*texts, NONE if key == NONE else label][min(self.cohort % 8, 2)]
        return self.noisy(bloom(sent, self.cohort, self.parameters), key)


@pytest.mark.parametrize("mechanism", ["cms", "hcms", "prefixes", "joint_listed", "joint_hashed"])
def test_the_written_layout_gives_the_vectors(mechanism):
    file = ROOT / f"tests/golden/vectors/{mechanism}.json"
    for case in json.loads(file.read_text(encoding="utf-8")):
        for report in case["reports"]:
            device = Device(case, report)
            bits, length = getattr(device, mechanism)(report["value"])
            packed = bits.to_bytes((length + 7) // 8, "little")
            assert (device.cohort, packed.hex()) == (report["cohort"], report["bits"])
