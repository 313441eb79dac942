"""A second client that follows docs/specification.md and shares no code, to show it is enough."""

import hashlib
import io
import json
import math
from bisect import bisect_right
from decimal import Decimal, localcontext
from fractions import Fraction

import pytest

from support.reference import ROOT


class Stream(io.BytesIO):
    def __init__(self, key):
        super().__init__(hashlib.shake_256(key).digest(4096))

    def event(self, threshold):
        return int.from_bytes(self.read(4)) < threshold

    def below(self, bound):
        size = (bound - 1).bit_length()
        while (draw := int.from_bytes(self.read((size + 7) // 8)) % 2**size) >= bound:
            pass
        return draw

    def survive(self, a, b):
        while a > b:
            if not self.survive(1, 1):
                return False
            a -= b
        if a == 0:
            return True
        trial = 2 if a == b else 1
        while self.below(b * trial) < a:
            trial += 1
        return trial % 2 == 1

    def laplace(self, scale):
        a, b = Fraction(scale).as_integer_ratio()
        while True:
            rest, wholes = self.below(a), 0
            if not self.survive(rest, a):
                continue
            while self.survive(1, 1):
                wholes += 1
            size = (rest + wholes * a) // b
            if self.below(2) == 0:
                return size
            if size:
                return -size

    def gaussian(self, sigma):
        while True:
            draw = self.laplace(sigma + 1)
            gap = abs(draw) * (sigma + 1) - sigma**2
            if self.survive(gap**2, 2 * sigma**2 * (sigma + 1) ** 2):
                return draw


class Device:
    def __init__(self, case, report):
        self.keys, self.parameters = case["keys"], json.loads(case["parameters"])
        self._parts = bytes.fromhex(report["secret"]), case["fingerprint"].encode()
        self.fresh = Stream(bytes.fromhex(report["fresh_key"]))
        self.cohort = self.stream("cohort").below(self.parameters.get("cohorts", 1))

    def stream(self, purpose, *more):
        parts = f"hushtally {purpose}".encode(), *self._parts, *(str(x).encode() for x in more)
        return Stream(b"".join(len(part).to_bytes(4) + part for part in parts))

    def permanent(self, point):
        return self.stream("permanent", point) if self.keys.get("memoize", True) else self.fresh

    def level(self, number, steps):
        low, high = float(self.parameters["low"]), float(self.parameters["high"])
        place = (min(max(number, low), high) - low) / (high - low) * steps
        return min(steps, math.floor(place + self.stream("device").below(2**32) / 2**32))

    def respond(self, cell, cells, point, keeps):
        for keep, source in zip(keeps, (self.permanent(point), self.fresh), strict=True):
            cell = cell if source.event(keep) else source.below(cells)
        return cell


def is_number(value):
    return type(value) in (int, float)


def dither(device, value):
    given = device.parameters
    cells, (side, shift) = given["most_cells"], divmod(device.cohort, given["shifts"])
    if is_number(value):
        point = device.level(value, given["levels"] - 1)
        cell = (point + shift) // given["shifts"]
    else:
        point, cell = "(none)", cells - 1 if given["none_apart"] or side else 0
    return device.respond(cell, cells, point, (given["permanent_keep"], given["fresh_keep"]))


def laplace(device, value):
    given = device.parameters
    point, level = "(none)", device.cohort * given["steps"]
    if is_number(value):
        point = level = device.level(value, given["steps"])
    if given["permanent_scale"] != "0":
        level += device.permanent(point).laplace(given["permanent_scale"])
    if not device.fresh.event(given["fresh_keep"]):
        level += device.fresh.laplace(given["scale"])
    return min(max(level + given["reach"], 0), given["steps"] + 2 * given["reach"])


def edges_of(keys):
    if "edges" in keys:
        return keys["edges"]
    low, high, buckets = Decimal(str(keys["low"])), Decimal(str(keys["high"])), keys["buckets"]
    if keys.get("scale") != "log":
        return [low + (high - low) * rank / buckets for rank in range(buckets + 1)]
    exact = [low * (high / low) ** (Decimal(rank) / buckets) for rank in range(buckets)]
    widths = map(Decimal.__sub__, exact[1:], exact)
    return [low, *map(round, exact[1:], (2 - width.adjusted() for width in widths)), high]


def keeps_of(keys, cells):
    def chance(epsilon):
        with localcontext(prec=50):
            gain = Fraction(Decimal(str(epsilon)).exp()) - 1
        return gain / (gain + cells)

    permanent = int(2**32 * chance(2 * keys["epsilon"])) if keys.get("memoize", True) else 2**32
    return permanent, min(2**32, int(2**64 * chance(keys["epsilon"]) / permanent))


def square_wave(device, value):
    given, cohort = device.parameters, device.cohort
    octaves = given["widest"].bit_length() - 17
    log = (octaves - 1) * 2**16 + given["widest"] // 2**octaves
    octave, rest = divmod(log * (2 * cohort + 1) // (2 * given["cohorts"]), 2**16)
    width = (2**16 + rest) * 2**octave
    shift = width * (cohort * 40503 % 2**16) // 2**16
    stretches = [(bucket * 2**16 + shift) // width for bucket in range(given["levels"])]
    cells = min(given["most_cells"], stretches[-1] + 1 + given["none_apart"])
    if is_number(value):
        point = bisect_right([float(edge) for edge in edges_of(device.keys)[1:-1]], value)
        cell = stretches[point] % (cells - given["none_apart"])
    else:
        point, cell = "(none)", cells - 1 if given["none_apart"] else cohort % cells
    return device.respond(cell, cells, point, keeps_of(device.keys, cells))


def gaussian(device, value):
    given = device.parameters
    size, radius, bound = given["bits"] // 32 - 1, given["radius"], float(given["max_norm"])
    if isinstance(value, dict):
        value = [value[name] for name in device.keys["dimensions"]]
    point = [0] * (size + 1)
    if value and len(value) == size and all(map(is_number, value)):
        length, unit = max(math.hypot(*value), bound), radius - math.isqrt(size) - 1
        point = [*(round(entry / length * unit) for entry in value), math.isqrt(3 * radius**2)]
    words = (entry + device.fresh.gaussian(given["sigma"]) + 2**29 for entry in point)
    return sum(min(max(word, 0), 2**30 - 1) << 32 * rank for rank, word in enumerate(words))


@pytest.mark.parametrize("encode", [dither, laplace, square_wave, gaussian])
def test_the_written_format_gives_the_vectors(encode):
    file = ROOT / f"tests/golden/vectors/{encode.__name__}.json"
    for case in json.loads(file.read_text(encoding="utf-8")):
        for report in case["reports"]:
            device = Device(case, report)
            bits = encode(device, report["value"])
            packed = bits.to_bytes((device.parameters["bits"] + 7) // 8, "little")
            assert (device.cohort, packed.hex()) == (report["cohort"], report["bits"])
