"""The real encoder draws with the chances that the epsilons were derived from.

All noise is seeded. A fault of 5 standard errors would show: at most 0.04 in a chance.
"""

import math
import random

import numpy as np
import pytest
from scipy import stats

from hushtally.client import Encoder
from support.encoding import SeededEncoder, bit_matrix, real_reports
from support.text import STRING, discovery, joint, sketch

DEVICES = 4000


def assert_rate(hits, expected):
    assert abs(np.mean(hits) - expected) < 5 * math.sqrt(expected * (1 - expected) / np.size(hits))


def number_in(report):
    return int.from_bytes(report.bits, "little")


@pytest.mark.parametrize("memoize", [True, False])
@pytest.mark.parametrize(
    ("define", "recorded", "if_set", "if_clear"),
    [
        (
            lambda **k: sketch("cms", bits=13, **k),
            "a",
            1 / (1 + math.exp(-0.5)),
            1 / (1 + math.exp(0.5)),
        ),
        (discovery, "длинное значение", 0.5, 1 / (1 + math.e)),
        (lambda **k: joint(STRING, bits=9, **k), ("Lynx", "iOS"), 0.5, 1 / (1 + math.e)),
    ],
)
def test_every_bit_is_sent_at_the_rate_that_epsilon_1_allows(
    define, recorded, if_set, if_clear, memoize
):
    metric = define(epsilon=1, memoize=memoize)
    mechanism = metric.mechanism
    reports = real_reports(metric, [recorded] * DEVICES)
    value = mechanism.domain.normalize(recorded)
    places = [mechanism.true_bits(value, report.cohort).bit_length() - 1 for report in reports]
    is_true = np.arange(mechanism.bits) == np.array(places)[:, None]
    sent = bit_matrix([report.bits for report in reports], mechanism.bits)
    assert_rate(sent[is_true], if_set)
    assert_rate(sent[~is_true], if_clear)
    for bit in (0, -1):
        assert_rate(sent[~is_true[:, bit], bit], if_clear)


def wrong_sign(mechanism, value, report):
    coefficient, sign = divmod(number_in(report), 2)
    return sign != mechanism.true_sign(value, report.cohort, coefficient)


@pytest.mark.parametrize("memoize", [True, False])
def test_a_hadamard_report_is_an_even_coefficient_and_a_noisy_sign(memoize):
    metric = sketch("hcms", bits=16, epsilon=1, memoize=memoize)
    reports = real_reports(metric, ["a"] * DEVICES)
    assert_rate([wrong_sign(metric.mechanism, "a", each) for each in reports], 1 / (1 + math.e))
    coefficients = np.bincount([number_in(report) >> 1 for report in reports], minlength=16)
    assert stats.chisquare(coefficients).pvalue > 1e-6


def test_averaging_hadamard_reports_reaches_only_the_permanent_sign():
    metric, noise = sketch("hcms", epsilon=1, lifetime_epsilon=1.2), random.Random(0)
    misled = []
    for _ in range(DEVICES):
        encoder = SeededEncoder(metric, noise.randbytes(32), noise.randbytes)
        wrong = [wrong_sign(metric.mechanism, "a", encoder.encode("a")) for _ in range(7)]
        misled.append(sum(wrong) > 3)
    assert_rate(misled, 1 / (1 + math.exp(1.2)))


@pytest.mark.parametrize("memoize", [True, False])
def test_a_change_of_value_does_not_show_in_the_coefficient(memoize):
    encoder = Encoder(sketch("hcms", memoize=memoize), bytes(32))
    for values in ("aaaaaaaa", "abcdefgh"):
        assert (len({number_in(encoder.encode(value)) >> 1 for value in values}) == 1) == memoize


@pytest.mark.parametrize(
    ("define", "same", "other"),
    [
        (lambda **k: sketch("cms", **k), ["café", " cafe\u0301", "café".encode()], "cafe"),
        (lambda **k: discovery(max_length=4, **k), ["abcde", "abcdz", "abcd…"], "abcd"),
        (lambda **k: joint(STRING, **k), [("a", "BeOS"), [" a", "OS/2"]], ("a", "iOS")),
        (lambda **k: joint(mechanism="unary", **k), [None, (None, None), "Safari"], (None, "iOS")),
    ],
)
def test_just_the_spellings_of_one_value_share_their_permanent_noise(define, same, other):
    # With equal epsilons there is no fresh noise, so a report is the permanent response.
    metric = define(epsilon=1, lifetime_epsilon=1)
    *responses, apart = (Encoder(metric, bytes(32)).encode(each).bits for each in [*same, other])
    assert len(set(responses)) == 1
    assert (int.from_bytes(responses[0]) ^ int.from_bytes(apart)).bit_count() > 2
