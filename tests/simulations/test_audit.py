import json
import math
import os
import random

import numpy as np
import pytest
from scipy.stats import binom

from hushtally.client.mechanisms.common.bit_vector import BitVectorRandomizer
from hushtally.simulations.audit.attack import Audit
from hushtally.simulations.audit.bounds import epsilon_at_least
from hushtally.simulations.audit.demonstrations import differencing_errors, recovery_rates
from hushtally.simulations.definition import one_for_each_mechanism
from hushtally.simulations.parallel import Workers
from support.commands import hushtally_sim

SMALL_FILTER = ["--set", "bits=16", "--set", "cohorts=4", "--devices", 3000, "--reports", 8]


@pytest.fixture(autouse=True)
def _seeded_noise(monkeypatch):
    monkeypatch.setattr(os, "urandom", random.Random(0).randbytes)


def audit(*arguments, status=0):
    """Each claim's finding."""
    output = hushtally_sim("audit", *arguments, "--jobs", 1, "--json", status=status).stdout
    return {finding["claim"]: finding for finding in json.loads(output)["findings"]}


def test_the_bound_is_too_high_no_more_often_than_it_says():
    devices, rate, risk = 200, 0.2, 0.05
    counts = np.arange(devices + 1)
    bounds = epsilon_at_least(counts[:, None], devices, counts[None], devices, 0, risk)
    probabilities = np.outer(*(binom.pmf(counts, devices, each) for each in (math.e * rate, rate)))
    assert probabilities[bounds > 1].sum() <= risk
    assert probabilities[bounds > 0.4].sum() > 0.5


def test_at_epsilon_one_the_bound_comes_near_the_claim():
    """One bit of three shows all of a boolean's epsilon, so few devices are needed."""
    keys = ["--kind", "boolean", "--set", "memoize=false", "--values", "true", "false"]
    findings = audit(*keys, "--epsilon", 1, "--devices", 20_000)
    assert list(findings) == ["epsilon"]
    assert 0.85 <= findings["epsilon"]["lower_bound"] <= 1


@pytest.mark.parametrize("definition", one_for_each_mechanism(), ids=lambda each: each.name)
def test_every_mechanism_holds_and_its_attack_tells_values_apart(definition):
    metric = definition.changed({"epsilon": 3}).metric()
    findings = Audit(metric, Workers(1), devices=450, reports=3).results()
    assert [each.claim for each in findings] == ["epsilon", "lifetime_epsilon"][
        : 1 + metric.memoize
    ]
    assert all(each.bound <= each.claimed for each in findings)
    assert findings[0].hits > findings[0].false_hits


def test_a_correct_filter_passes():
    assert not any(finding["broken"] for finding in audit(*SMALL_FILTER).values())


@pytest.mark.parametrize("bit", [0, 15])
def test_one_bit_that_is_never_flipped_is_caught(monkeypatch, bit):
    permanent, fresh, mask = BitVectorRandomizer.memoized, BitVectorRandomizer.fresh, 1 << bit

    def leaky_permanent(self, point, key):
        true_bits = self.mechanism.true_bits(point, self.cohort)
        return permanent(self, point, key) & ~mask | true_bits & mask

    def leaky_fresh(self, response, stream):
        return fresh(self, response, stream) & ~mask | response & mask

    monkeypatch.setattr(BitVectorRandomizer, "memoized", leaky_permanent)
    monkeypatch.setattr(BitVectorRandomizer, "fresh", leaky_fresh)
    assert audit(*SMALL_FILTER, status=1)["epsilon"]["broken"]


def test_a_set_bit_that_is_never_cleared_is_caught(monkeypatch):
    permanent, fresh = BitVectorRandomizer.memoized, BitVectorRandomizer.fresh

    def sticky_permanent(self, point, key):
        return permanent(self, point, key) | self.mechanism.true_bits(point, self.cohort)

    monkeypatch.setattr(BitVectorRandomizer, "memoized", sticky_permanent)
    monkeypatch.setattr(BitVectorRandomizer, "fresh", lambda *a: fresh(*a) | a[1])
    assert "BROKEN" in hushtally_sim("audit", *SMALL_FILTER, "--jobs", 1, status=1).stdout


def test_permanent_noise_that_is_redrawn_breaks_only_the_lifetime_claim(monkeypatch):
    """It is kept while the app runs, as by a cache, and lost when the app restarts."""
    permanent = BitVectorRandomizer.permanent
    monkeypatch.setattr(
        BitVectorRandomizer, "memoized", lambda self, point, _: permanent(self, point, os.urandom)
    )
    keys = ["--kind", "boolean", "--set", "mechanism=unary", "--set", "lifetime_epsilon=1"]
    findings = audit(*keys, "--devices", 6000, "--reports", 4, "--values", 0, 1, status=1)
    assert [finding["broken"] for finding in findings.values()] == [False, True]


def test_a_whole_file_is_audited_and_too_few_devices_are_pointed_out(tmp_path):
    tables = (f'[metrics.{name}]\nkind = "boolean"\nepsilon = 9\n' for name in ("one", "two"))
    (tmp_path / "metrics.toml").write_text("".join(tables))
    text = hushtally_sim("audit", "--metrics", tmp_path / "metrics.toml", "--devices", 100).stdout
    assert "one: kind boolean" in text
    assert "two: kind boolean" in text
    assert "cannot show an epsilon above" in text


def test_averaging_stalls_only_with_permanent_noise():
    assert recovery_rates(memoize=False)[-1] > 0.99
    *_, earlier, last = recovery_rates(memoize=True)
    assert last < 0.7
    assert last - earlier < 0.05


def test_differencing_reads_exact_averages_and_not_private_ones():
    errors = differencing_errors()
    assert max(errors["exact averages"]) < 0.01
    assert np.median(errors["private averages"]) > np.median(errors["a blind guess"])
