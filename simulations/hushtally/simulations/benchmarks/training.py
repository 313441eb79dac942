"""DP-SGD's accuracy, and its speed beside Opacus on the same models and schedule."""

import gzip
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushtally.aggregator.central import Model, train
from hushtally.aggregator.central.training.train import DEFAULT_CLIP, DEFAULT_LEARNING_RATE
from hushtally.simulations.benchmarks.harness import Bench, Figure, UnavailableError

EPSILON, DELTA = 2, 1e-5
# Where Debian's dataset-fashion-mnist puts it.
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
MODELS = {"logistic regression": [], "32 hidden units": [32]}


class Images(NamedTuple):
    pixels: NDArray[Any]
    labels: NDArray[Any]

    def table(self) -> dict[str, NDArray[Any]]:
        columns = enumerate(np.ascontiguousarray(self.pixels.T))
        return {"label": self.labels} | {f"pixel{index}": column for index, column in columns}


class TrainingRun(NamedTuple):
    model: Model
    accuracy: float
    seconds: float


def run(bench: Bench) -> Iterator[Figure]:
    training, test = _digits()
    for name, hidden in MODELS.items():
        scores = [
            _trial(training, test, 16, hidden).accuracy for _ in range(1 if bench.quick else 5)
        ]
        detail = f"{min(scores):.1f} to {max(scores):.1f} in {len(scores)} runs"
        yield Figure(f"Digits, {name}: accuracy in %", float(np.mean(scores)), detail, at_least=90)
    training, test = _fashion("train", 1000 if bench.quick else None), _fashion("t10k", None)
    trials = {name: _trial(training, test, 255, hidden) for name, hidden in MODELS.items()}
    for name, trial in trials.items():
        detail = f"epsilon {trial.model.epsilon:.4g}, delta {DELTA:g}"
        yield Figure(f"Fashion-MNIST, {name}: accuracy in %", trial.accuracy, detail, at_least=80)
    arrays = bench.scratch / "images.npz"
    np.savez(arrays, *training, *test)
    for name, trial in trials.items():
        yield from _beside_opacus(bench, arrays, name, trial)


def _beside_opacus(bench: Bench, arrays: Path, name: str, ours: TrainingRun) -> Iterator[Figure]:
    settings = {
        "hidden": MODELS[name],
        "epsilon": EPSILON,
        "delta": DELTA,
        "steps": ours.model.steps.count,
        "sampling_rate": ours.model.steps.sampling_rate,
        "clip": DEFAULT_CLIP,
        "learning_rate": DEFAULT_LEARNING_RATE,
    }
    peer = bench.run_peer("opacus_training", arrays, json.dumps(settings))
    yield Figure(
        f"Fashion-MNIST, {name}: points of accuracy over Opacus",
        ours.accuracy - peer["accuracy"],
        f"{ours.accuracy:.2f}% against {peer['accuracy']:.2f}%",
        at_least=-1,
    )
    yield Figure(
        f"Fashion-MNIST, {name}: speed over Opacus's",
        peer["seconds"] / ours.seconds,
        f"{ours.seconds:.1f} CPU s against {peer['seconds']:.1f} with ghost clipping, one thread",
        at_least=1,
    )


def _trial(training: Images, test: Images, brightest: int, hidden: list[int]) -> TrainingRun:
    from threadpoolctl import threadpool_limits  # It comes with scikit-learn.

    table = training.table()
    # Opacus has one thread too. An idle second one would spin, and count as CPU time.
    with threadpool_limits(1):
        start = time.process_time()
        model = train(
            table,
            "label",
            range(10),
            ledger=None,
            epsilon=EPSILON,
            delta=DELTA,
            bounds=(0, brightest),
            hidden=hidden,
        )
        seconds = time.process_time() - start
    predicted = model.predict(test.table())["prediction"].cast("int64").to_numpy()
    return TrainingRun(model, 100 * float(np.mean(predicted == test.labels)), seconds)


def _digits() -> tuple[Images, Images]:
    """Every fifth image is kept back."""
    try:
        from sklearn.datasets import load_digits
    except ImportError:
        raise UnavailableError("needs scikit-learn") from None
    pixels, labels = load_digits(return_X_y=True)
    held = np.arange(len(labels)) % 5 == 0
    return Images(pixels[~held], labels[~held]), Images(pixels[held], labels[held])


def _fashion(part: str, count: int | None) -> Images:
    def read(name: str, header_bytes: int) -> NDArray[np.uint8]:
        raw = gzip.decompress((FASHION_MNIST / f"{part}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(raw, np.uint8, offset=header_bytes)

    if not FASHION_MNIST.is_dir():
        raise UnavailableError("needs Debian's dataset-fashion-mnist")
    labels = read("labels-idx1", 8)
    return Images(read("images-idx3", 16).reshape(len(labels), -1)[:count], labels[:count])
