"""Error bars and detections where a decoder is tempted to claim too much. All runs are seeded."""

import numpy as np
import pytest

from hushtally.aggregator.inference.regression import regress
from support.bloom_counts import assert_well_formed, draw, holds, random_positions, zipf

GOOGLE_RATES = (0.5625, 0.6875)
SMALL = {"bits": 32, "cohorts": 16}


def decoded(runs, *arguments, **options):
    samples = [draw(seed, *arguments, **options) for seed in range(runs)]
    results = [(regress(each.counts, each.positions), each.truth) for each in samples]
    for shares, _ in results:
        assert_well_formed(shares)
    return results


def coverage(results):
    """Of the values that some device holds. An absent one is too easy: `low` stops at zero."""
    return np.concatenate([holds(shares, truth)[truth > 0] for shares, truth in results]).mean()


def errors_off(results):
    return np.concatenate([(s.unbiased - truth) / s.std_error for s, truth in results])


def false_share(results):
    held = np.concatenate([truth[shares.detected] > 0 for shares, truth in results])
    return 1 - held.mean()


@pytest.mark.parametrize("unlisted", [[1], zipf(300)], ids=["one value", "many values"])
def test_a_third_of_the_devices_hold_unlisted_values(unlisted):
    results = decoded(5, np.r_[2 * zipf(30), np.zeros(30), unlisted], 10**6, listed=60)
    assert abs(errors_off(results).mean()) < 0.2
    assert coverage(results) > 0.9
    for shares, truth in results:
        assert shares.share.sum() == pytest.approx(truth.sum(), abs=0.03)
        assert abs(shares.unexplained - 1 / 3) < 3.5 * shares.unexplained_error < 0.04


def test_the_unexplained_share_leaves_room_for_the_detected_values():
    for shares, _ in decoded(3, np.r_[0.5, 0.3, np.zeros(5000), 0.2], 50_000, listed=5002, **SMALL):
        assert shares.unexplained < 0.3
        assert abs(shares.unexplained - 0.2) <= shares.unexplained_error < 0.3


@pytest.mark.parametrize("truth", [[0.7, 0.3], [0.6, 0.39, 0.01]])
def test_two_or_three_candidates(truth):
    results = decoded(20, truth, 20_000, **SMALL)
    assert coverage(results) >= 0.9
    assert 0.7 < errors_off(results).std() < 1.3
    assert all(shares.detected[:2].all() for shares, _ in results)


def test_everyone_holds_one_value():
    for shares, _ in decoded(4, np.r_[1, np.zeros(99)], 10**5, **SMALL):
        assert shares.share[0] > 0.98
        assert shares.detected[0]
        assert shares.detected.sum() <= 2


@pytest.mark.parametrize("listed", [1, 100])
def test_nobody_holds_any_candidate(listed):
    results = decoded(6, np.r_[np.zeros(listed), zipf(20)], 10**5, listed=listed)
    assert sum(shares.detected.sum() for shares, _ in results) <= 1
    for shares, _ in results:
        assert shares.share.sum() < 0.08
        assert 1 - shares.unexplained < 3.5 * shares.unexplained_error < 0.15


@pytest.mark.parametrize(
    "weights",
    [0.6 ** np.arange(32), np.r_[200, np.ones(31)], np.arange(64) % 2],
    ids=["dwindling", "one giant", "half empty"],
)
def test_very_unequal_cohorts(weights):
    options = {"bits": 32, "cohorts": len(weights), "cohort_weights": weights}
    results = decoded(5, zipf(30), 10**5, **options)
    assert coverage(results) > 0.9
    assert 0.7 < errors_off(results).std() < 1.2


def test_a_few_hundred_reports():
    results = decoded(12, np.r_[zipf(10), np.zeros(40)], 300, cohorts=256)
    assert coverage(results) > 0.9
    assert all("Too few reports" in shares.warnings[0].message for shares, _ in results)


def test_a_few_hundred_reports_with_next_to_no_noise():
    # Noise sets an absent value's bits less than once on average, which is far from Gaussian.
    results = decoded(12, np.r_[zipf(10), np.zeros(200)], 300, cohorts=256, rates=(0.0025, 0.5))
    assert false_share(results) <= 0.05
    assert coverage(results) > 0.88
    assert all(shares.detected[0] for shares, _ in results)


def test_five_values_among_two_hundred_candidates():
    results = decoded(60, np.r_[np.ones(5), np.zeros(195)], 10_000, **SMALL)
    assert 0.92 < coverage(results) < 0.99
    assert false_share(results) <= 0.05
    assert all(shares.detected[:5].all() for shares, _ in results)


@pytest.mark.parametrize(
    ("truth", "gain"),
    [
        (np.r_[np.full(4, 0.1), np.full(300, 0.002)], 10),
        (np.repeat([8, 3, 1, 0], [20, 60, 100, 200]), 1.7),
        (zipf(400), 1.7),
    ],
    ids=["spikes on a floor", "steps", "power law"],
)
def test_shares_beat_the_unbiased_estimates_whatever_the_shape(truth, gain):
    results = decoded(2, truth, 10**6, cohorts=32, hashes=2, rates=GOOGLE_RATES)
    unbiased = sum(np.sum((shares.unbiased - held) ** 2) for shares, held in results)
    assert gain * sum(np.sum((shares.share - held) ** 2) for shares, held in results) < unbiased
    assert coverage(results) > 0.92


def test_twins_are_flagged_among_more_candidates_than_equations():
    positions = random_positions(np.random.default_rng(1), 500, bits=16, hashes=2, cohorts=4)
    positions[:, :, 1] = positions[:, :, 0]
    truth = np.r_[0.5, 0, 0.3, 0.2, np.zeros(496)]
    for shares, held in decoded(2, truth, 10**6, bits=16, positions=positions, rates=GOOGLE_RATES):
        assert np.flatnonzero(shares.ambiguous).tolist() == [0, 1]
        assert shares.share[0] == shares.share[1] == pytest.approx(0.25, abs=0.02)
        assert holds(shares, held)[1]
        assert shares.high[0] > 0.49
        assert shares.detected[:4].tolist() == [False, False, True, True]
        assert "2 candidates cannot be told" in shares.warnings[-1].message


def test_candidates_that_differ_only_in_a_tiny_cohort_are_flagged():
    positions = np.array([[[0, 0, 1]], [[0, 1, 2]]], np.uint8)
    options = {"bits": 32, "positions": positions, "cohort_weights": [10_000, 1]}
    for shares, _ in decoded(3, [0.6, 0, 0.4], 50_000, **options):
        assert shares.ambiguous.tolist() == [True, True, False]
        assert shares.share[0] == shares.share[1]


def test_an_unlucky_rare_value_keeps_an_upper_bound_that_holds():
    results = decoded(4, zipf(900), 10**6)
    unlucky = [holds(s, truth)[s.unbiased < -1.8 * s.std_error] for s, truth in results]
    assert len(np.concatenate(unlucky)) > 40
    assert np.concatenate(unlucky).mean() > 0.85


@pytest.mark.parametrize(("cohorts", "warned"), [(4, True), (16, True), (64, False)])
def test_a_filter_in_which_candidates_can_mimic_an_unlisted_value_says_so(cohorts, warned):
    options = {"listed": 500, "bits": 16, "hashes": 2, "cohorts": cohorts}
    results = decoded(1 if warned else 8, np.r_[np.zeros(500), 1], 10**6, **options)
    for shares, _ in results:
        assert any("too small to tell" in each.message for each in shares.warnings) == warned
    assert warned or sum(shares.detected.any() for shares, _ in results) <= 1
