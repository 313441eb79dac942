"""Writes tests/golden/central/dp-accounting.json, from Google's dp-accounting alone.

That library pins attrs below 24, so it gets an environment of its own:

    python -m venv .venv-oracle && .venv-oracle/bin/pip install dp-accounting==0.6.0
    .venv-oracle/bin/python -P tests/support/make_accounting_reference.py
"""

import json
from importlib.metadata import version
from pathlib import Path

import dp_accounting as dp
from dp_accounting.pld import privacy_loss_distribution as pld

# Each step is a mechanism, its noise multiplier, a count and a sampling rate.
PLANS = [
    (1e-5, [("gaussian", 1, 1, 1)]),
    (1e-7, [("gaussian", 12, 150, 1)]),
    (1e-5, [("gaussian", 3, 8000, 0.01)]),
    (1e-5, [("gaussian", 1.1, 15000, 0.004)]),
    (1e-6, [("gaussian", 0.8, 800, 0.025)]),
    (1e-5, [("gaussian", 2, 600, 0.05)]),
    (1e-6, [("laplace", 10, 1000, 1)]),
    (1e-4, [("laplace", 2, 25, 1)]),
    (1e-6, [("laplace", 1, 300, 0.05)]),
    (1e-6, [("discrete-laplace", 5, 200, 1)]),
    (1e-6, [("discrete-gaussian", 4, 30, 1)]),
    (1e-6, [("laplace", 10, 50, 1), ("gaussian", 1.1, 1000, 0.01)]),
]
ALLOWANCES = [(0.05, 1e-7), (0.5, 1e-5), (1, 1e-6), (4, 1e-9), (10, 1e-5)]
DISTRIBUTIONS = {
    "gaussian": pld.from_gaussian_mechanism,
    "laplace": pld.from_laplace_mechanism,
    "discrete-gaussian": pld.from_discrete_gaussian_mechanism,
    "discrete-laplace": lambda scale, **rest: pld.from_discrete_laplace_mechanism(
        1 / scale, **rest
    ),
}
EVENTS = {"gaussian": dp.GaussianDpEvent, "laplace": dp.LaplaceDpEvent}


def pld_epsilon(steps, delta):
    total = pld.identity()
    for mechanism, multiplier, count, rate in steps:
        step = DISTRIBUTIONS[mechanism](multiplier, sampling_prob=rate)
        total = total.compose(step.self_compose(count))
    return total.get_epsilon_for_delta(delta)


def rdp_epsilon(steps, delta):
    """None for the plans that its Renyi accountant does not cover."""
    accountant = dp.rdp.RdpAccountant()
    for mechanism, multiplier, count, rate in steps:
        if mechanism not in EVENTS:
            return None
        event = EVENTS[mechanism](multiplier)
        event = event if rate == 1 else dp.PoissonSampledDpEvent(rate, event)
        if not accountant.supports(event):
            return None
        accountant.compose(event, count)
    return accountant.get_epsilon(delta)


if __name__ == "__main__":
    document = {
        "source": f"dp-accounting {version('dp-accounting')}, with its default settings",
        "plans": [
            {
                "delta": delta,
                "steps": steps,
                "pld_epsilon": pld_epsilon(steps, delta),
                "rdp_epsilon": rdp_epsilon(steps, delta),
            }
            for delta, steps in PLANS
        ],
        "sigmas": [
            {"epsilon": epsilon, "delta": delta, "sigma": dp.get_sigma_gaussian(epsilon, delta)}
            for epsilon, delta in ALLOWANCES
        ],
    }
    target = Path(__file__).parents[1] / "golden/central/dp-accounting.json"
    target.write_text(json.dumps(document, indent=1) + "\n")
