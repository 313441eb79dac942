"""From grouped tallies to results: the one path of `decode`, `run`, `compare` and `analyze`."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from hushtally.aggregator.analysis.decode import candidates_for, decode
from hushtally.aggregator.analysis.pooling import pooled_result
from hushtally.aggregator.io.locations import Path
from hushtally.aggregator.mechanisms import DEFAULT_ALPHA, DEFAULT_METHOD, estimator_for
from hushtally.aggregator.model.catalog import Versions, current_version
from hushtally.aggregator.model.result import Result
from hushtally.aggregator.model.tally import Tally
from hushtally.aggregator.tallying.groups import DEFAULT_MIN_GROUP, Group, Tallies
from hushtally.shared.errors import InputError
from hushtally.shared.metric import Metric

Segments = tuple[tuple[str, str], ...]


def only_segments(names: Sequence[str], group: Group) -> Group:
    return group._replace(segments=tuple(each for each in group.segments if each[0] in names))


@dataclass(frozen=True)
class Decoder:
    """How the tallies of one metric are decoded."""

    versions: Versions
    candidates: Iterable[str] | Path | None = None
    column: str | int | None = None
    alpha: float = DEFAULT_ALPHA
    method: str = DEFAULT_METHOD
    min_group: int = DEFAULT_MIN_GROUP
    progress: bool = False
    _lists: dict[object, list[str]] = field(default_factory=dict, init=False)

    def result(self, group: Group, tally: Tally) -> Result:
        candidates = self.candidates_of(tally.metric)
        estimates = decode(
            tally, candidates, alpha=self.alpha, method=self.method, progress=self.progress
        )
        return Result(estimates, tally.metric, segments=dict(group.segments))

    def results(
        self,
        tallies: Tallies,
        groups: Iterable[Group] | None = None,
        on_error: Callable[[Group, InputError], object] | None = None,
    ) -> Iterator[Result]:
        """A result for each group, or for each of `groups`. Those under `min_group` are skipped."""
        for group in tallies if groups is None else groups:
            if not group.segments or tallies.reports(group) >= self.min_group:
                try:
                    yield self.result(group, tallies[group])
                except InputError as error:
                    if on_error is None:
                        raise
                    on_error(group, error)

    def large_groups(self, tallies: Tallies, splits: Iterable[Sequence[str]]) -> list[Segments]:
        """The total, and the groups of each split that reach `min_group` over all versions."""
        sizes: Counter[Segments] = Counter()
        for split in filter(None, splits):
            for group in tallies:
                sizes[only_segments(split, group).segments] += tallies.reports(group)
        return [(), *sorted(name for name, size in sizes.items() if size >= self.min_group)]

    def pooled(
        self, tallies: Tallies, names: Sequence[Segments], known: Iterable[Result] = ()
    ) -> Iterator[Result]:
        """A pooled result for each named group. It includes the versions under `min_group`.

        `known` are results that need not be decoded again.
        """
        decoded = {Group(r.estimates.fingerprint, tuple(r.segments.items())): r for r in known}
        members: dict[Segments, dict[Group, list[Group]]] = {name: {} for name in names}
        for split in {tuple(segment for segment, _ in name) for name in names}:
            for group in tallies:
                if (part := only_segments(split, group)).segments in members:
                    members[part.segments].setdefault(part, []).append(group)
        for name, parts in members.items():
            by_length: dict[str, list[Result]] = {}
            try:
                for part, groups in parts.items():
                    result = decoded.get(part) or self.result(part, tallies.sum(groups))
                    by_length.setdefault(self.versions[part.fingerprint].period, []).append(result)
            except InputError:
                if not name:
                    raise
                continue
            yield from (pooled_result(results, self.alpha) for results in by_length.values())

    def source(self, metric: Metric) -> Metric:
        """The version whose candidates serve this one: the current one, if it names any."""
        current = current_version(self.versions)
        return current if current.candidates else metric

    def candidates_of(self, metric: Metric) -> Iterable[str] | Path | None:
        """Each file is read once. Call this early, so that a bad file stops the run at once."""
        if not estimator_for(metric.mechanism).needs_candidates:
            return self.candidates
        source = self.source(metric)
        key = self.candidates is None and (source.candidates, source.candidates_column)
        if key not in self._lists:
            self._lists[key] = candidates_for(source, self.candidates, self.column)
        return self._lists[key]
