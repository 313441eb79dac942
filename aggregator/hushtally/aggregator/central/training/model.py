"""A trained classifier and its file. The format is in docs/how-to/central.md."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from hushtally.aggregator.central.accounting.steps import Steps
from hushtally.aggregator.central.parameters import distinct, interval
from hushtally.aggregator.central.privacy import ADD_OR_REMOVE
from hushtally.aggregator.central.tables.cells import public_keys
from hushtally.aggregator.central.tables.reading import Source, read_cells
from hushtally.aggregator.central.training.features import (
    Category,
    Feature,
    Floats32,
    Number,
    encode,
)
from hushtally.aggregator.central.training.network import probabilities
from hushtally.aggregator.io.output import json_text, write_text
from hushtally.shared.errors import InputError

FORMAT = "hushtally-model"
FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A classifier into `classes`, which is safe to publish.

    Its `epsilon` and `delta` are for adding or removing one row of the training table.
    """

    classes: tuple[str, ...]
    epsilon: float
    delta: float
    steps: Steps
    """The noise, sampling rate and number of steps that training used and `account` bounded."""
    _features: tuple[Feature, ...]
    _layers: tuple[Floats32, ...]
    caveats: tuple[str, ...] = ()
    """What the ledger's sum does not show, once this model is in it."""

    def predict(self, table: Source) -> pa.Table:
        """Each row of `table`'s likeliest class, and each class's probability. Not private."""
        cells = read_cells(table, [feature.column for feature in self._features])
        predicted = probabilities(self._layers, encode(self._features, cells))
        columns = {"prediction": pa.array(self.classes).take(predicted.argmax(axis=1))}
        for name, column in zip(self.classes, predicted.T, strict=True):
            columns[f"p({name})"] = pa.array(column.astype(np.float64).round(6))
        return pa.table(columns)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it to `path`, as JSON."""
        document = {
            "format": FORMAT,
            "version": FORMAT_VERSION,
            "epsilon": self.epsilon,
            "delta": self.delta,
            "neighbours": ADD_OR_REMOVE,
            "steps": asdict(self.steps),
            "classes": self.classes,
            "features": [feature._asdict() for feature in self._features],
            "layers": [layer.tolist() for layer in self._layers],
            **({"caveats": self.caveats} if self.caveats else {}),
        }
        write_text(json_text(document), path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read the JSON file at `path`. That runs no code."""
        document = _read_document(path)
        try:
            model = cls(
                public_keys("the classes", document["classes"]),
                float(document["epsilon"]),
                float(document["delta"]),
                Steps(**document["steps"]),
                tuple(map(_read_feature, document["features"])),
                tuple(np.array(layer, np.float32) for layer in document["layers"]),
                tuple(map(str, document.get("caveats", ()))),
            )
            model._check_layers()
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            problem = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{os.fspath(path)} is a damaged model: {problem}") from None
        return model

    def _check_layers(self) -> None:
        distinct("the features", [feature.column for feature in self._features])
        width = sum(feature.width for feature in self._features)
        for layer in self._layers:
            if layer.ndim != 2 or len(layer) != width + 1 or not np.isfinite(layer).all():
                raise ValueError("a layer does not fit its inputs, or holds more than numbers")
            width = layer.shape[1]
        if not self._layers or width != len(self.classes):
            raise ValueError("its last layer does not fit its classes")


def _read_document(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        document = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {os.fspath(path)}: {error.strerror}") from None
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{os.fspath(path)} is not a whole model saved by Hushtally")
    if (version := document.get("version")) != FORMAT_VERSION:
        raise InputError(f"{os.fspath(path)} has model format {version!r}: upgrade Hushtally")
    return document


def _read_feature(entry: dict[str, Any]) -> Feature:
    column = str(entry["column"])
    if "values" in entry:
        return Category(column, public_keys(f"the values of {column}", entry["values"]))
    return Number(column, *interval(f"the bounds of {column}", (entry["low"], entry["high"])))
