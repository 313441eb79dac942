"""Reports from the real Encoder, on many devices."""

import random

import numpy as np

from hushtally.client import Encoder


class SeededEncoder(Encoder):
    """Takes its fresh noise from `stream`, a function like os.urandom."""

    def __init__(self, metric, secret, stream):
        super().__init__(metric, secret)
        self._fresh_stream = stream


def real_reports(metric, values, seed=0, period="2026-01-05"):
    """One report for each value, each from a device of its own. The seed fixes all noise."""
    secrets = random.Random(seed)
    fresh = random.Random(f"fresh {seed}").randbytes
    return [
        SeededEncoder(metric, secrets.randbytes(32), fresh).encode(v, period=period) for v in values
    ]


def bit_matrix(packed, length):
    """[report, bit], from each report's bytes."""
    rows = np.frombuffer(b"".join(packed), np.uint8).reshape(len(packed), -1)
    return np.unpackbits(rows, axis=1, count=length, bitorder="little")
