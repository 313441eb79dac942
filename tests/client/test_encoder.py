"""The real encoder's rates. Noise is seeded, and bounds are five standard errors wide."""

import os
import random
import subprocess
import sys

import numpy as np
import pytest

from hushtally.client import Encoder, HushtallyError
from hushtally.client.mechanisms import randomizer_for
from hushtally.client.mechanisms.common.bit_vector import BernoulliBits
from hushtally.client.randomness import keyed_stream, uniform_below
from support.encoding import bit_matrix, real_reports
from support.metrics import define_metric

SECRET = bytes(range(32))
TRIALS = 20_000
NUMERALS = list(map(str, range(400)))


def assert_rates(measured, expected, trials=TRIALS):
    expected = np.asarray(expected, float)
    assert np.all(abs(measured - expected) <= 5 * np.sqrt(expected * (1 - expected) / trials))


def bit_rates(vectors, length):
    return bit_matrix([v.to_bytes(length // 8 + 1, "little") for v in vectors], length).mean(axis=0)


@pytest.mark.parametrize("bits", [8, 9, 13, 64, 65])
def test_every_bit_position_is_randomized_in_each_stage(bits):
    metric = define_metric("m", kind="string", bits=bits, hashes=2, f=0.5, p=0.25, q=0.75)
    stream = random.Random(bits).randbytes
    randomizer = randomizer_for(metric.mechanism, 0, stream)
    for vector, rate in ((0, 0.25), ((1 << bits) - 1, 0.75)):
        sent = [randomizer.fresh(vector, stream) for _ in range(TRIALS)]
        assert max(sent) < 1 << bits
        assert_rates(bit_rates(sent, bits), rate)

    values = [str(n) for n in range(TRIALS)]
    true = np.array([bit_rates([metric.mechanism.true_bits(v, 0)], bits) for v in values]) == 1
    kept = [randomizer.permanent(value, keyed_stream(value.encode())) for value in values]
    sent = [randomizer.fresh(vector, stream) for vector in kept]
    for vectors, rates in ((kept, (0.25, 0.75)), (sent, (0.375, 0.625))):
        matrix = bit_matrix([vector.to_bytes(9, "little") for vector in vectors], bits)
        for state, rate in zip((~true, true), rates, strict=True):
            assert_rates((matrix * state).sum(axis=0) / state.sum(axis=0), rate, state.sum(axis=0))


@pytest.mark.parametrize("threshold", [0, 1, 1 << 24, (5 << 24) + 77, 1 << 31, (1 << 32) - 1])
def test_a_coin_comes_up_just_when_its_word_is_below_the_threshold(threshold):
    for word in {0, max(threshold - 1, 0), threshold, threshold ^ 1 << 24, (1 << 32) - 1}:
        unread = iter(word.to_bytes(4, "big"))
        tossed = BernoulliBits(1, threshold).draw(
            lambda n, s=unread: bytes(next(s) for _ in range(n))
        )
        assert tossed == (word < threshold)


@pytest.mark.parametrize(
    "keys",
    [
        {"epsilon": 2},
        {"epsilon": 0.1, "bits": 3},
        {"epsilon": 1, "bits": 16_384},  # About 64 ties.
        {"epsilon": 2, "hashes": 2},
        {"f": 0.5, "p": 0.25, "q": 0.75},  # None.
        {"epsilon": 2, "mechanism": "cms", "hashes": 16},
        {"epsilon": 4, "kind": "discovery"},
        {"epsilon": 1, "kind": "category", "mechanism": "unary", "values": NUMERALS},
    ],
)
def test_permanent_noise_is_the_same_from_a_key_as_from_its_stream(keys):
    mechanism = define_metric("m", **{"kind": "string"} | keys).mechanism
    randomizer = randomizer_for(mechanism, 3, keyed_stream(b"device"))
    for value in NUMERALS:
        key = value.encode()
        assert randomizer.memoized(value, key) == randomizer.permanent(value, keyed_stream(key))


@pytest.mark.parametrize("memoize", [True, False])
def test_unary_encoding_keeps_its_rates_at_a_small_epsilon(memoize):
    metric = define_metric(
        "m", kind="category", values=["a", "b"], epsilon=0.25, mechanism="unary", memoize=memoize
    )
    sent = bit_matrix([report.bits for report in real_reports(metric, ["a"] * TRIALS)], 4)
    assert_rates(sent.mean(axis=0), [0.5, *[1 / (np.exp(0.25) + 1)] * 3])


def test_direct_response_keeps_its_rates():
    metric = define_metric("m", kind="boolean", epsilon=1)
    sent = [report.bits[0] for report in real_reports(metric, [True] * TRIALS)]
    assert_rates(np.bincount(sent) / TRIALS, np.array([1, np.e, 1]) / (np.e + 2))


def test_permanent_noise_follows_the_secret_the_metric_and_the_normalised_value():
    def response(value, secret=SECRET, name="m"):
        metric = define_metric(name, kind="string", f=0.5, p=0, q=1)  # No fresh noise.
        report = Encoder(metric, secret).encode(value)
        return int.from_bytes(report.bits), report.cohort

    bits, cohort = response("café")
    assert response(" cafe\u0301") == (bits, cohort)
    assert response("tea")[1] == cohort
    for other, _ in (response("tea"), response("café", bytes(32)), response("café", name="n")):
        assert (bits ^ other).bit_count() > 20


def test_values_that_fall_back_together_share_their_permanent_noise():
    metric = define_metric("m", kind="category", values=list("abcdefghijklmno"), f=0.5, p=0, q=1)
    assert Encoder(metric, SECRET).encode("x").bits == Encoder(metric, SECRET).encode("y").bits


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_fresh_noise_differs_after_a_fork():
    program = """
import os, random
from hushtally.client import Encoder
from hushtally.shared.metrics_file import define_metric
encoder = Encoder(define_metric("m", kind="string", epsilon=1), bytes(32))
encoder.encode("a")
if os.fork():
    os.wait()
random.seed(0)
print(encoder.encode("a").bits.hex())
"""
    assert len(set(subprocess.check_output([sys.executable, "-c", program]).split())) == 2


def test_the_widest_filter_and_a_given_period():
    metric = define_metric("m", kind="string", epsilon=1, bits=32_768, period="month")
    report = Encoder(metric, SECRET).encode("a", period="2026-03-15")
    assert (len(report.bits), report.period) == (4096, "2026-03-01")


@pytest.mark.parametrize("secret", [b"", b"short", "x" * 32, None])
def test_a_weak_secret_is_refused(secret):
    with pytest.raises(HushtallyError, match="32 random bytes"):
        Encoder(define_metric("m", kind="boolean", epsilon=1), secret)


def test_uniform_draws_have_no_favourites():
    stream = keyed_stream(b"key")
    assert_rates(np.bincount([uniform_below(5, stream) for _ in range(TRIALS)]) / TRIALS, 0.2)
