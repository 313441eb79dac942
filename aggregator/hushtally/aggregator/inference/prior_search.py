"""Fit priors of several kinds, and weigh them by how well they explain the estimates."""

from dataclasses import replace

import numpy as np

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.inference.mixture import Mixture, normalise
from hushtally.aggregator.inference.moments import Bins
from hushtally.aggregator.inference.prior import Prior

_OTHER_ROUGHNESS = (0.1, 10.0, 100.0)
_MOST_TIES = 8
_LEAST_TIED = 8
_TRIAL_LEVELS = 48
# Exact ties are rare, so each must earn this much log evidence.
_TIE_COST = 1.0
_NEGLIGIBLE_WEIGHT = 0.01


def search(start: Prior, bins: Bins) -> list[Prior]:
    """Curves from smooth to flexible, then ties for as long as they help. The best comes first."""
    latest = start.fitted(bins)
    priors = [latest]
    flexible = latest
    for roughness in _OTHER_ROUGHNESS:
        origin = flexible if roughness > flexible.roughness else latest
        priors.append(replace(origin, roughness=roughness).fitted(bins))
        flexible = priors[-1] if roughness > flexible.roughness else flexible
    while latest.ties < _MOST_TIES and (level := _likeliest_tie(latest, bins)):
        tied = latest.with_tie(level).fitted(bins)
        if tied.mixture().weights[-tied.ties :].min() * bins.count.sum() < _LEAST_TIED:
            break
        priors.append(tied)
        if _merit(tied) < _merit(latest):
            break
        latest = tied
    return sorted(priors, key=_merit, reverse=True)


def blend(priors: list[Prior]) -> Mixture:
    """The average of the priors, each weighted by its evidence."""
    weights, _ = normalise(np.array([_merit(prior) for prior in priors]))
    bumps = len(priors[0].bumps)
    kept = [
        (weight, prior.mixture())
        for weight, prior in zip(weights, priors, strict=True)
        if weight > _NEGLIGIBLE_WEIGHT
    ]
    # All priors share their bumps, and differ in their points.
    curve = np.sum([weight * mixture.weights[:bumps] for weight, mixture in kept], axis=0)
    centres = np.concatenate([priors[0].bumps, *(mixture.centres[bumps:] for _, mixture in kept)])
    return Mixture(
        centres=centres,
        spreads=np.pad(kept[0][1].spreads[:bumps], (0, len(centres) - bumps)),
        weights=np.concatenate([curve, *(weight * each.weights[bumps:] for weight, each in kept)]),
    )


def _merit(prior: Prior) -> float:
    return prior.log_evidence - _TIE_COST * prior.ties


def _likeliest_tie(prior: Prior, bins: Bins) -> float | None:
    """The level at which estimates cluster most beyond what the prior expects (a score test)."""
    positive = np.sort(bins.value[bins.bin_of].clip(0, 1))
    positive = positive[positive > 0]
    if len(positive) < _LEAST_TIED:
        return None
    # Evenly spaced ranks find large clusters, and geometric ones small clusters of large shares.
    even = np.linspace(1, len(positive), _TRIAL_LEVELS)
    geometric = np.geomspace(1, len(positive), _TRIAL_LEVELS)
    levels: Floats = np.unique(positive[-np.concatenate([even, geometric]).astype(int)])
    mixture = prior.mixture()
    density = bins.log_density(mixture.centres, mixture.spreads)
    _, expected = normalise(density + np.log(mixture.weights))
    log_ratio = bins.log_density(levels, 0.0) - expected[:, None]
    excess = np.exp(log_ratio.clip(-50, 50)) - 1
    score = bins.count @ excess / np.sqrt(bins.count @ excess**2 + 1)
    return float(levels[score.argmax()])
