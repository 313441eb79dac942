"""A set's epsilons in docs/explanation/proofs.md, by enumerating every output of small cases."""

import hashlib
import io
import json
import math
from collections import Counter
from fractions import Fraction
from itertools import combinations

import mmh3
import numpy as np
import pytest
from scipy.stats import chisquare

from hushtally.client import MetricsError
from hushtally.shared.arithmetic import CERTAIN
from hushtally.simulations.mechanisms import simulator_for
from support import specification
from support.encoding import real_reports
from support.metrics import define_metric
from support.reference import ROOT

ITEMS = ["a", "b", "c", "d", "e"]
SETS = [None, *(each for size in range(6) for each in combinations(ITEMS, size))]
CASES = {
    "subsets": {"values": ITEMS, "max_items": 2, "epsilon": 0.3},
    "one bit": {"values": ITEMS, "max_items": 3, "epsilon": 3},
    "permanent": {"values": ITEMS, "max_items": 2, "epsilon": 0.4, "memoize": True},
    "hashed": {"bits": 16, "cohorts": 1, "max_items": 2, "epsilon": 1},
}


def distribution(metric, recorded, stages=("permanent_keep", "fresh_keep")):
    """The exact probability of each report."""
    mechanism, parameters = metric.mechanism, json.loads(metric.parameters)
    most, universe = parameters["max_items"], parameters["bits"] - 3
    keep, size_keep = (
        math.prod(Fraction(parameters[prefix + stage], CERTAIN) for stage in stages)
        for prefix in ("", "size_")
    )
    gives_size = Fraction(parameters["size_threshold"], CERTAIN)
    subsets = list(combinations(range(universe), parameters["subset_size"]))
    codes = mechanism.codes(mechanism.domain.normalize(recorded))
    cuts = list(combinations(codes, min(most, len(codes))))
    outputs = Counter(dict.fromkeys(subsets, (1 - gives_size) * (1 - keep) / len(subsets)))
    for cut in cuts:
        held = set(mechanism.held_bits(cut, 0))
        assert len(held) == most
        meeting = [subset for subset in subsets if held & set(subset)]
        outputs.update(dict.fromkeys(meeting, (1 - gives_size) * keep / len(meeting) / len(cuts)))
    for size in range(3):
        is_true = size == (len(codes) > most) + (len(codes) > 2 * most)
        outputs[universe + size,] = gives_size * ((1 - size_keep) / 3 + size_keep * is_true)
    assert sum(outputs.values()) == 1
    return {sum(1 << bit for bit in subset): each for subset, each in outputs.items()}


def worst_loss(metric, *stages):
    rows = [distribution(metric, recorded, *stages) for recorded in SETS]
    columns = ([row[output] for row in rows] for output in rows[0])
    return math.log(max(max(column) / min(column) for column in columns))


@pytest.mark.parametrize("case", CASES)
def test_no_two_sets_exceed_the_epsilons_and_some_reach_them(case):
    metric = define_metric("m", kind="set", **CASES[case])
    assert metric.epsilon - 1e-6 < worst_loss(metric) <= metric.epsilon
    if metric.memoize:
        lifetime = metric.lifetime_epsilon
        assert lifetime - 1e-6 < worst_loss(metric, ["permanent_keep"]) <= lifetime


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("recorded", [["b"], ["a", "c"], ITEMS])
def test_the_encoder_and_the_simulator_draw_from_that_distribution(case, recorded):
    metric = define_metric("m", kind="set", **CASES[case])
    expected = distribution(metric, recorded)
    zeros, rng = np.zeros(40_000, np.int64), np.random.default_rng(0)
    simulated = simulator_for(metric, [tuple(recorded)]).encode(zeros, zeros, rng)
    for rows in (simulated, [report.bits for report in real_reports(metric, [recorded] * 4000)]):
        seen = Counter(int.from_bytes(row, "little") for row in rows)
        assert set(seen) <= set(expected)
        assert all(map(metric.mechanism.is_plausible, seen))
        counts = [[seen[bits], float(each * len(rows))] for bits, each in expected.items()]
        assert chisquare(*zip(*counts, strict=True)).pvalue > 1e-4


def test_a_second_client_makes_the_vectors_from_the_manual():
    below, number = specification.below, specification.number

    def report(case, given):
        p, keys = json.loads(case["parameters"]), case["keys"]
        most, universe = p["max_items"], p["bits"] - 3
        parts = bytes.fromhex(given["secret"]), case["fingerprint"].encode()
        items = {"(none)"} if given["value"] is None else set(given["value"])
        if labels := keys.get("values") and [*keys["values"], "(other)", "(none)"]:
            codes = {labels.index(i if i in labels else "(other)"): i for i in items}
        else:
            words = {i: mmh3.hash128(i.encode(), 0x48555348, signed=False) for i in items}
            codes = {(word % 2**64) << 64 | word >> 64: item for item, word in words.items()}
        device = specification.stream(b"hushtally device", *parts)
        key = device.read(16)
        size = (len(codes) > most) + (len(codes) > 2 * most)
        kept = sorted(codes, key=lambda c: hashlib.shake_256(key + c.to_bytes(16)).digest(16))[
            :most
        ]
        fresh = permanent = io.BytesIO(
            hashlib.shake_256(bytes.fromhex(given["fresh_key"])).digest(4096)
        )
        if keys.get("memoize"):
            point = json.dumps(
                [str(size), *sorted(f"{c:032x}" for c in kept)], separators=(",", ":")
            )
            permanent = specification.stream(b"hushtally permanent", *parts, point.encode())
        if number(device if keys.get("memoize") else permanent, 4) < p["size_threshold"]:
            stages = {stage: p["size_" + stage] for stage in ("permanent_keep", "fresh_keep")}
            return {universe + specification.direct(size, 3, stages, permanent, fresh)}
        if not labels:
            shape = {"hashes": 1, "bits": universe - most}
            kept = {next(specification.bloom(codes[c], given["cohort"], shape)) for c in kept}
        held = [*sorted(kept), *range(universe - most, universe)][:most]

        def fill(subset, stream):
            while len(subset) < p["subset_size"]:
                subset.add(below(universe, stream))
            return subset

        if number(permanent, 4) < p["permanent_keep"]:
            subset = fill({held[below(most, permanent)]}, permanent)
            while below(len(subset & set(held)), permanent):
                subset = fill({held[below(most, permanent)]}, permanent)
        else:
            subset = fill(set(), permanent)
        return subset if number(fresh, 4) < p["fresh_keep"] else fill(set(), fresh)

    for case in json.loads((ROOT / "tests/golden/vectors/subset.json").read_text("utf-8")):
        for given in case["reports"]:
            bits = int.from_bytes(bytes.fromhex(given["bits"]), "little")
            assert sum(1 << bit for bit in report(case, given)) == bits


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"values": ITEMS, "bits": 64}, "not hashed"),
        ({"max_items": 0}, "max_items"),
        ({"lifetime_epsilon": 2}, "memoize"),
        ({"values": ITEMS, "default": ["z"]}, "default"),
        ({"keep": "sum"}, "only for a number"),
    ],
)
def test_impossible_keys_are_named(keys, message):
    with pytest.raises(MetricsError, match=message):
        define_metric("m", kind="set", epsilon=1, **keys)
