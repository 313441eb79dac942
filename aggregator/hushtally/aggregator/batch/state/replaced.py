"""Tallies that --recount or --restore replaced, kept for a while so that either can be undone."""

from contextlib import suppress
from datetime import timedelta

from hushtally.aggregator.batch.options import Deployment, Partition
from hushtally.aggregator.batch.state.manifest import (
    Manifests,
    content_digest,
    read_manifest,
    read_stored,
)
from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.reports.stored_tallies import (
    MANIFEST_SUFFIX,
    TALLY_SUFFIX,
    ManifestVersion,
    version_in,
)
from hushtally.aggregator.tallying.arrival import AGE
from hushtally.aggregator.tallying.groups import Grouping, Tallies
from hushtally.shared.errors import InputError

KEPT_DAYS = 90


class ReplacedTallies:
    """Files are named VERSION.DAY.CAUSE, and then as in the state."""

    def __init__(self, deployment: Deployment, manifests: Manifests) -> None:
        self._deployment, self._manifests = deployment, manifests
        self._root = deployment.state / "replaced"

    def keep(
        self, partition: Partition, successor: Tallies, cause: str = "recount"
    ) -> ManifestVersion | None:
        """Copy the tally in force, if there is one and its successor differs."""
        version = self._manifests.versions.get(partition)
        if version is None or version.content == content_digest(successor):
            return None
        stem = f"{version}.{self._deployment.now.date()}.{cause}"
        with suppress(FileNotFoundError):  # A lost tally is one reason for a recount.
            for suffix in (TALLY_SUFFIX, MANIFEST_SUFFIX):
                target = partition.folder(self._root) / f"{stem}{suffix}"
                self._manifests.file(partition, suffix).copy_to(target)
            return version
        return None

    def restore(self, partition: Partition, generation: int | None) -> str:
        """Puts a kept tally in force, by default the last that was recounted. Gives a message."""
        folder = partition.folder(self._root)
        names = (info.base_name for info in folder.children())
        kept = sorted((v, n) for n in names if n.endswith(MANIFEST_SUFFIX) and (v := version_in(n)))
        chosen = [
            (version, name)
            for version, name in kept
            if version.generation == generation or (generation is None and ".recount." in name)
        ]
        if not chosen:
            others = [f"{partition}/{v.generation} ({v.reports:,} reports)" for v, _ in kept]
            raise InputError(
                f"has no such tally to restore. Kept from the last {KEPT_DAYS} days: "
                f"{', '.join(others) or 'none'}."
            )
        version, name = chosen[-1]
        manifest = read_manifest(folder / name, partition)
        grouping = Grouping(self._deployment.metrics[partition.metric], (*manifest.segments, AGE))
        location = folder / name.replace(MANIFEST_SUFFIX, TALLY_SUFFIX)
        tallies = read_stored(location, partition, version, grouping)
        replaced = self.keep(partition, tallies, "restore")
        self._manifests.save(partition, manifest, tallies)
        undo = f" To undo that, --restore {partition}/{replaced.generation}." if replaced else ""
        return f"{partition}: has its earlier tally of {version.reports:,} reports again.{undo}"

    def expire(self) -> None:
        oldest = str(self._deployment.now.date() - timedelta(days=KEPT_DAYS))
        for info in self._root.files():
            file = Location(self._root.filesystem, info.path)
            if "" < file.name.partition(".")[2] < oldest:
                file.remove()
