"""What `prune` relied on, noted in the store, so that a state from an older backup is noticed."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hushtally.aggregator.batch.options import Deployment, Partition
from hushtally.aggregator.batch.state.listing import ListedFile
from hushtally.aggregator.batch.state.manifest import Manifests
from hushtally.aggregator.reports.stored_tallies import PRUNED_FILE, read_pruned


class PrunedTally(NamedTuple):
    """A period's tally at the time when `prune` deleted its files."""

    generation: int = 0
    reports: int = 0
    newest_ns: int = 0
    """The time of the newest file in its folder."""


class PrunedPeriods:
    def __init__(self, deployment: Deployment) -> None:
        self._file = deployment.store / PRUNED_FILE
        self._by_folder = read_pruned(deployment.store)
        self._periods = self._by_folder.setdefault(str(deployment.out), {})

    def record(self, files: Mapping[Partition, Sequence[ListedFile]], manifests: Manifests) -> None:
        for partition, listed in files.items():
            newest = max(file.modified_ns for file in listed)
            self._periods[str(partition)] = [*manifests.versions[partition][:2], newest]
        self._file.write(json.dumps(self._by_folder).encode(), draft_name="pruned")

    def ahead_of(self, manifests: Manifests) -> dict[Partition, PrunedTally]:
        """The periods whose tally in the state is older and smaller than `prune` saw it."""
        ahead = {}
        for name, fields in self._periods.items():
            partition, pruned = Partition(*name.split("/")), PrunedTally(*fields)
            stored = manifests.versions.get(partition, PrunedTally())
            if stored.generation < pruned.generation and stored.reports < pruned.reports:
                ahead[partition] = pruned
        return ahead
