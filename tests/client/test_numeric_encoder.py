"""The real Encoder on numbers. All noise is seeded."""

import math
import random
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from hushtally.client import Encoder
from hushtally.shared.mechanisms.gaussian import LAST, SIGMA, ZERO
from support.encoding import SeededEncoder, real_reports
from support.numeric import histogram, number, vector

SECRET = bytes(range(32))
DEVICES = 4000
# At this size a test notices a rate that is off by 0.04, or noise that is off by 10%.
FALSE_ALARM = 1e-6


def sent(report):
    return int.from_bytes(report.bits, "little")


@pytest.mark.parametrize(
    ("metric", "value", "level"),
    [
        (number(epsilon=0.5), 100, 1),
        (number(epsilon=0.5), None, 2),
        (number(memoize=False), 25, 4),
        (histogram(), 35, 3),
        (histogram(epsilon=1, memoize=False), None, 10),
    ],
)
def test_the_true_cell_is_sent_at_the_rate_that_epsilon_allows(metric, value, level):
    mechanism, odds = metric.mechanism, math.exp(metric.epsilon)
    reports = real_reports(metric, [value] * DEVICES)
    true = sum(sent(report) == mechanism.cell(level, report.cohort) for report in reports)
    rate = np.mean([odds / (odds - 1 + mechanism.cell_count(each.cohort)) for each in reports])
    assert stats.binomtest(true, DEVICES, rate).pvalue > FALSE_ALARM
    assert all(mechanism.is_plausible(sent(report)) for report in reports)


@pytest.mark.parametrize("stages", [{}, {"memoize": False}])
def test_a_laplace_report_has_laplace_noise_at_epsilon(stages):
    metric = number(mechanism="laplace", epsilon=1, **stages)
    mechanism = metric.mechanism
    numbers = [sent(report) for report in real_reports(metric, [100] * DEVICES)]
    noise = Counter(np.clip(np.array(numbers) - mechanism.reach - mechanism.steps, -10, 10))
    below = stats.dlaplace(metric.epsilon / mechanism.steps).cdf(np.arange(-10, 10))
    expected = np.diff([0, *below, 1]) * DEVICES
    assert stats.chisquare([noise[each] for each in range(-10, 11)], expected).pvalue > FALSE_ALARM
    assert all(map(mechanism.is_plausible, numbers))


@pytest.mark.parametrize("value", [(3.0, -4.0), None])
def test_every_coordinate_of_a_vector_has_its_own_gaussian_noise(value):
    metric = vector(epsilon=10)
    mechanism = metric.mechanism
    numbers = [sent(report) for report in real_reports(metric, [value] * (DEVICES // 2))]
    point = mechanism.point(mechanism.domain.normalize(value))
    noise = (np.array([mechanism.unpack(each) for each in numbers]) - point) / SIGMA
    for draws in (*noise.T, noise.sum(axis=1) / math.sqrt(3)):
        assert stats.kstest(draws, "norm").pvalue > FALSE_ALARM
    assert all(map(mechanism.is_plausible, numbers))


@pytest.mark.parametrize("max_values", [3, 16])
@pytest.mark.parametrize("epsilon", [0.5, 3, 12])
@pytest.mark.parametrize("mechanism", ["dither", "laplace"])
def test_a_wandering_number_never_passes_max_values(mechanism, epsilon, max_values):
    metric = number(mechanism=mechanism, epsilon=epsilon, max_values=max_values)
    encoder = Encoder(metric, SECRET)
    responses = set(map(encoder._response_id, [None, *np.linspace(-1, 101, 300)]))
    assert len(responses) == metric.mechanism.domain.size <= max_values


@pytest.mark.parametrize("mechanism", ["dither", "laplace"])
def test_a_wavering_number_does_not_average_its_noise_away(mechanism):
    metric = number(mechanism=mechanism, epsilon=1, lifetime_epsilon=1)
    fresh = random.Random(0).randbytes
    encoders = [SeededEncoder(metric, bytes([device]) * 32, fresh) for device in range(20)]
    seen = [{each.encode(40 + step / 1e5).bits for step in range(50)} for each in encoders]
    assert all(len(reports) == 1 for reports in seen)
    assert len(set.union(*seen)) > 1


def changes(metric, before, after, devices=DEVICES // 4):
    """For each device, its cohort and whether two values give it different reports."""
    secrets = random.Random(f"{before} {after}")
    encoders = (
        SeededEncoder(metric, secrets.randbytes(32), secrets.randbytes) for _ in range(devices)
    )
    pairs = [(each.encode(before), each.encode(after)) for each in encoders]
    return np.array([(first.cohort, first.bits != second.bits) for first, second in pairs]).T


# With no fresh noise, an observer sees each change of the permanent response.
BARE = {"epsilon": 0.8, "lifetime_epsilon": 0.8}


@pytest.mark.parametrize("mechanism", ["dither", "laplace"])
def test_a_change_of_response_does_not_say_where_a_number_lies(mechanism):
    metric = number(mechanism=mechanism, **BARE)
    table = []
    for start in (0, 33, 85):
        cohorts, changed = changes(metric, start, start + 15)
        table.append(np.bincount(cohorts[changed > 0], minlength=metric.mechanism.cohorts))
    assert stats.chisquare(np.ravel(table)).pvalue > FALSE_ALARM


@pytest.mark.parametrize(
    ("metric", "before", "after"),
    [
        (number(**BARE), None, 0),
        (number(mechanism="laplace", **BARE), None, 100),
        (histogram(buckets=4, **BARE), None, 0),
        (histogram(buckets=4, **BARE), 0, 30),
    ],
)
def test_none_and_each_bucket_have_noise_of_their_own_in_every_cohort(metric, before, after):
    cohorts, changed = changes(metric, before, after, 2000)
    assert set(cohorts[changed > 0]) == set(range(metric.mechanism.cohorts))


def test_bits_that_no_device_would_send_are_implausible():
    for mechanism in (number().mechanism, histogram().mechanism):
        assert not mechanism.is_plausible(mechanism.most_cells)
    laplace = number(mechanism="laplace").mechanism
    assert not any(map(laplace.is_plausible, (0, laplace.last, laplace.last + 1)))
    gaussian = vector().mechanism
    assert gaussian.is_plausible(gaussian.pack([0, 0, 0]))
    assert not gaussian.is_plausible(gaussian.pack([12 * SIGMA, 0, 0]))
    assert gaussian.unpack(gaussian.pack([-(10**20), 10**20, 1])) == [-ZERO, LAST - ZERO, 1]
