"""Rounding that is unbiased across devices, and always the same on one device.

After Ding, Kulkarni and Yekhanin (2017): a number that fluctuates keeps its permanent response.
"""

from hushtally.client.randomness import Stream, uniform_below
from hushtally.shared.arithmetic import CERTAIN


def rounding_offset(device: Stream) -> float:
    return uniform_below(CERTAIN, device) / CERTAIN
