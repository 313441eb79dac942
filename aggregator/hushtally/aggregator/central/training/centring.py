"""A private mean of the inputs. Uncentred, their common offset would use up the clipping norm.

The idea is from Sun, Suresh and Menon (2024). Here it uses some of the accounted steps.
"""

import math

import numpy as np

from hushtally.aggregator.central.accounting.steps import Steps
from hushtally.aggregator.central.randomness import normals, poisson_sample
from hushtally.aggregator.central.training.features import Floats32

# Of a mean that might be anywhere from -1 to 1.
_PRIOR_VARIANCE = 1 / 3


def noisy_centre(inputs: Floats32, features: int, steps: Steps) -> Floats32:
    """Spends `steps`. No row's squared norm may exceed `features`, since each gives at most 1."""
    # The count's noise moves every mean, so it gets more weight than one input.
    weight = features**0.25
    sigma = steps.noise_multiplier * math.sqrt(features + weight**2)
    totals = np.zeros(inputs.shape[1] + 1)
    for _ in range(steps.count):
        sample = inputs[poisson_sample(len(inputs), steps.sampling_rate)]
        totals += np.append(sample.sum(axis=0, dtype=np.float64), weight * len(sample))
        totals += sigma * normals(len(totals))
    sums, rows = totals[:-1], max(totals[-1] / weight, 0)
    # Where there are too few rows to measure a mean, it shrinks to zero.
    shrinkage = steps.count * sigma**2 / (_PRIOR_VARIANCE * features / len(sums))
    return np.asarray(np.clip(sums * rows / (rows**2 + shrinkage), -1, 1), np.float32)
