"""Decoded results, kept so that a tally is decoded once. They can be deleted at any time.

A file has one row for each label of each fit, and a column for each of a fit's arrays. All other
facts are JSON in its first row, where the page checksums cover them.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from datetime import date, timedelta
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.batch.summary import Issue
from hushtally.aggregator.batch.windows import Window
from hushtally.aggregator.errors import DamagedFileError
from hushtally.aggregator.inference.covariance import Covariance
from hushtally.aggregator.io.locations import Location, whole_file
from hushtally.aggregator.model.estimates import Estimates
from hushtally.aggregator.model.fit import Fit, MeanFit, Quantity, ShareFit
from hushtally.aggregator.model.result import Result, VersionWeight
from hushtally.aggregator.reports.reading import open_parquet
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode
from hushtally.shared.metric import Metric

CACHE_LAYOUT = [
    each.name for kind in (Estimates, ShareFit, MeanFit, Result) for each in fields(kind)
]
"""Part of every key, so that no file is read as another layout."""

CACHE_FOLDER = "results"
"""In the state. All that it holds can be made again from the tallies."""

CUTS_KEPT = timedelta(days=10)
"""A young day is set against the same weekday before it, as that stood about a week ago."""


class CacheKey(NamedTuple):
    window: Window
    key: str
    """A digest of all that the result depends on."""


@dataclass
class CacheEntry:
    groups: list[Result] = field(default_factory=list)
    """Only their estimates and segments are stored."""
    notices: list[Issue] = field(default_factory=list)
    pooled: list[Result] = field(default_factory=list)
    """These also keep their versions."""

    def group_names(self) -> list[Mapping[str, str]]:
        return [result.segments for result in self.pooled]


class Cache:
    def __init__(self, state: Location, paths: Iterable[str] = ()) -> None:
        """`paths` are those of the files in `state`, from there."""
        self._root, start = state / CACHE_FOLDER, f"{CACHE_FOLDER}/"
        cached = (path for path in paths if path.startswith(start) and path.endswith(".cache"))
        self._names = {path.removeprefix(start) for path in cached}

    def __contains__(self, key: CacheKey) -> bool:
        return _name_of(key) in self._names

    def put(self, key: CacheKey, entry: CacheEntry) -> None:
        tables: list[pa.Table] = []
        # A pooled result of one version shares its estimates with that version's.
        distinct = [*dict.fromkeys(each.estimates for each in (*entry.groups, *entry.pooled))]
        places = {estimates: place for place, estimates in enumerate(distinct)}

        def described(result: Result) -> list[object]:
            versions = [(each.metric.fingerprint, *each[1:]) for each in result.versions]
            return [result.segments, places[result.estimates], versions]

        document = {
            "notices": entry.notices,
            "estimates": [
                [{name: getattr(each, name) for name in _FACTS}, _store(each.fit, tables)]
                for each in distinct
            ],
            "groups": list(map(described, entry.groups)),
            "pooled": list(map(described, entry.pooled)),
        }
        about = pa.table({"about": [json.dumps(document)]})
        table = pa.concat_tables([about, *tables], promote_options="default")
        with whole_file(self._location(key)) as stream:
            pq.write_table(
                table, stream, compression="zstd", write_statistics=False, write_page_checksum=True
            )
        self._names.add(_name_of(key))

    def group_names(self, key: CacheKey) -> object:
        """As its entry would give them. If that is damaged, something that equals no others."""
        try:
            with open_parquet(self._location(key)) as file:
                about = file.read(["about"], use_threads=False)["about"][0].as_py()
        except DamagedFileError:
            return key.key
        return [segments for segments, *_ in json.loads(about)["pooled"]]

    def get(self, key: CacheKey, versions: Mapping[str, Metric] = {}) -> CacheEntry:
        with open_parquet(self._location(key)) as file:
            table = file.read(use_threads=False)
        about = json.loads(table["about"][0].as_py())
        distinct = [
            Estimates(fit=_load(stored, table[1:]), **{k: _tupled(v) for k, v in facts.items()})
            for facts, stored in about["estimates"]
        ]

        def result(segments: dict[str, str], place: int, stored: list[Any]) -> Result:
            weights = [VersionWeight(versions[key], *rest) for key, *rest in stored if versions]
            metric = weights[0].metric if weights else versions.get(distinct[place].fingerprint)
            return Result(distinct[place], metric, segments=segments, versions=weights)

        return CacheEntry(
            [result(*each) for each in about["groups"]],
            [Issue(*map(_tupled, each)) for each in about["notices"]],
            [result(*each) for each in about["pooled"]],
        )

    def drop_damaged(self, keys: Collection[CacheKey]) -> None:
        for key in keys:
            try:
                self.get(key)
            except DamagedFileError:
                self._names.discard(_name_of(key))

    def drop_replaced(self, keys: Collection[CacheKey], today: date) -> None:
        """Old cuts, and earlier results for the same windows. Other windows may serve again."""
        current = set(map(_name_of, keys))
        windows = {name.rpartition("-")[0] for name in current}
        oldest = f"{_CUTS}{today - CUTS_KEPT}"
        for name in self._names - current:
            if name < oldest if name.startswith(_CUTS) else name.rpartition("-")[0] in windows:
                (self._root / name).remove()

    def _location(self, key: CacheKey) -> Location:
        return self._root / _name_of(key)


def _name_of(key: CacheKey) -> str:
    metric, roll_up, start, _, through = key.window
    if through:
        return f"{_CUTS}{through}-{key.key}.cache"
    return f"metric={metric}/{roll_up or 'period'}-{start}-{key.key}.cache"


_CUTS = "cuts/"
_FACTS = [each.name for each in fields(Estimates) if each.name != "fit"]


def _store(fit: Fit, tables: list[pa.Table]) -> dict[str, Any]:
    """Adds the fit's rows to `tables`, and gives the rest of it."""
    facts = dict(vars(fit))
    noise, margins = facts.pop("noise"), facts.pop("margins", ())
    arrays = [name for name, each in facts.items() if isinstance(each, np.ndarray | pa.Array)]
    columns = {name: facts.pop(name) for name in arrays}
    factors = {"left": _lists(noise.left), "right": _lists(noise.right)}
    rows = [sum(map(len, tables)), len(fit.labels)]
    tables.append(pa.table(columns | {"variance": noise.variances} | factors))
    inner = [_store(margin, tables) for margin in margins]
    return {"facts": facts, "rows": rows, "arrays": arrays, "margins": inner}


def _load(stored: dict[str, Any], table: pa.Table) -> Fit:
    rows = table.slice(*stored["rows"])
    facts = {name: _tupled(fact) for name, fact in stored["facts"].items()}
    facts["quantity"] = Quantity(facts["quantity"])
    facts["warnings"] = tuple(ResultWarning(WarningCode(c), text) for c, text in facts["warnings"])
    for name in stored["arrays"]:
        column = rows[name].combine_chunks()
        facts[name] = column if column.type == pa.string() else column.to_numpy(False)
    facts["noise"] = Covariance(rows["variance"].to_numpy(), *_factors(rows))
    if facts["quantity"] is Quantity.MEAN:
        return MeanFit(**facts)
    facts["margins"] = tuple(_load(each, table) for each in stored["margins"])
    return ShareFit(**facts)


def _lists(matrix: Floats) -> pa.Array:
    offsets = np.arange(len(matrix) + 1, dtype=np.int32) * matrix.shape[1]
    return pa.ListArray.from_arrays(offsets, matrix.ravel())


def _factors(rows: pa.Table) -> Iterator[Floats]:
    for name in ("left", "right"):
        yield rows[name].combine_chunks().flatten().to_numpy().reshape(len(rows), -1)


def _tupled(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
