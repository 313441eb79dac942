"""Whether `max_items` is cutting sets, from the reports that give a set's size class."""

import math

import numpy as np
from scipy.special import betainc

from hushtally.aggregator.arrays import Integers
from hushtally.aggregator.inference.shares import CRITICAL_Z
from hushtally.aggregator.mechanisms.common.rates import direct_rates
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode
from hushtally.shared.mechanisms.subset import Subset

_FALSE_ALARM = 1e-3
_NOTABLE_SHARE = 0.01


def cut_share(mechanism: Subset, sizes: Integers, first_class: int = 1) -> float:
    """The share of devices whose set is in this size class, or a larger one."""
    if not sizes.any():
        return 0.0
    rates = direct_rates(mechanism.size_response, values=len(sizes) - first_class)
    rate = sizes[first_class:].sum() / sizes.sum()
    return float(np.clip((rate - rates.if_clear) / rates.gap, 0, 1))


def cut_warnings(mechanism: Subset, sizes: Integers, repeats: float) -> tuple[ResultWarning, ...]:
    share = cut_share(mechanism, sizes)
    if share < _NOTABLE_SHARE:
        return ()
    rates = direct_rates(mechanism.size_response, values=len(sizes) - 1)
    # With permanent noise, repeated reports of one device are no new evidence.
    fitting, cut = np.array([sizes[0], sizes[1:].sum()]) / (
        repeats if mechanism.guarantee.memoize else 1
    )
    if betainc(cut, fitting + 1, rates.if_clear) > _FALSE_ALARM:  # The binomial's upper tail.
        return ()
    error = math.sqrt((cut + 1) * (fitting + 1) / (cut + fitting + 2) ** 3) / rates.gap
    most = mechanism.max_items
    far_over = cut_share(mechanism, sizes, 2)
    some = f", and {far_over:.0%} hold over {2 * most} items" if far_over > 2 * error else ""
    message = (
        f"max_items = {most} is cutting the sets of about {share:.0%} of devices "
        f"(± {max(CRITICAL_Z * error, _NOTABLE_SHARE):.0%}){some}. A device with n items "
        f"counts {most}/n toward each, so shares are too low. hushtally-sim plan shows what a "
        "higher max_items costs."
    )
    return (ResultWarning(WarningCode.SETS_CUT, message),)
