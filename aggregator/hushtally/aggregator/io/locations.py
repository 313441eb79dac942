"""A file or folder on local disk or in an object store."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from pyarrow import fs

from hushtally.aggregator.io.addresses import open_address
from hushtally.aggregator.io.walking import (
    NOT_UTF8,
    FileStatus,
    OnFault,
    is_private,
    printable_path,
    walk,
)
from hushtally.shared.errors import InputError

Path = str | os.PathLike[str]

DRAFT_SUFFIX = ".draft"
_COPY_BYTES = 8 << 20


def refuse_path(path: str, reason: str) -> None:
    raise InputError(f"{path}: {reason}")


@dataclass(frozen=True)
class Location:
    filesystem: Any = field(compare=False, repr=False)
    path: str
    """With forward slashes."""

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, fs.LocalFileSystem)

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        return Location(self.filesystem, self.path.rpartition("/")[0] or "/")

    def __truediv__(self, name: str) -> "Location":
        return Location(self.filesystem, f"{self.path.rstrip('/')}/{name}")

    def __str__(self) -> str:
        return self.path if self.is_local else f"{self.filesystem.type_name}://{self.path}"

    @property
    def real_path(self) -> str:
        """The same for every name of one file, also through symbolic links."""
        return os.path.realpath(self.path) if self.is_local else self.path

    def info(self) -> Any:
        return self.filesystem.get_file_info(self.path)

    def files(self, on_fault: OnFault = refuse_path) -> list[FileStatus]:
        """Each file below this folder. Names that start with _ or . are left out."""
        if self.is_local:
            found = walk(self.path, on_fault)
        else:
            selector = fs.FileSelector(self.path, allow_not_found=True, recursive=True)
            start = len(self.path.rstrip("/")) + 1
            found = (
                FileStatus(info.path, info.size, info.mtime_ns)
                for info in self.filesystem.get_file_info(selector)
                if info.is_file and not any(map(is_private, info.path[start:].split("/")))
            )
        return sorted(found)

    def children(self) -> list[Any]:
        """Arrow's FileInfo for all that is directly in this folder, private or not."""
        return list(self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True)))

    def read(self) -> bytes:
        with self.filesystem.open_input_file(self.path) as file:
            return bytes(file.read())

    def write(self, data: bytes, draft_name: str | None = None) -> None:
        """Whole or not at all, as with `whole_file`."""
        with whole_file(self, draft_name) as stream:
            stream.write(data)

    def copy_to(self, target: "Location") -> None:
        with self.filesystem.open_input_file(self.path) as file, whole_file(target) as stream:
            shutil.copyfileobj(file, stream, _COPY_BYTES)

    def remove(self) -> None:
        """Delete this file, if it is there."""
        with suppress(FileNotFoundError):
            self.filesystem.delete_file(self.path)


def locate(place: "Path | Location") -> Location:
    if isinstance(place, Location):
        return place
    text = os.fspath(place)
    if "://" not in text:
        path = os.path.abspath(os.path.expanduser(text)).replace(os.sep, "/")
        if printable_path(path) != path:
            refuse_path(printable_path(path), NOT_UTF8)
        return Location(fs.LocalFileSystem(), path)
    return Location(*open_address(text))


@contextmanager
def whole_file(target: Location, draft_name: str | None = None) -> Iterator[Any]:
    """A binary stream whose file takes its name only once it is whole and durable.

    It is written as a hidden draft, and then renamed. S3 needs the draft too: Arrow cannot abandon
    an upload, and publishes whatever was written when a stream closes. Its move is a copy, which S3
    makes visible all at once, and then a delete.

    A writer that gives the same `draft_name` on each attempt replaces the draft that a kill left.
    """
    filesystem, folder = target.filesystem, target.parent
    draft = folder / f".{draft_name or secrets.token_hex(8)}{DRAFT_SUFFIX}"
    if target.is_local:
        _make_durable_folder(folder.path)
    try:
        with filesystem.open_output_stream(draft.path, compression=None) as stream:
            yield stream
        if target.is_local:
            _sync(draft.path)
            os.replace(draft.path, target.path)
            _sync(folder.path)
        else:
            filesystem.move(draft.path, target.path)
    except BaseException:
        with suppress(OSError):
            filesystem.delete_file(draft.path)
        raise


def _make_durable_folder(path: str) -> None:
    if not os.path.isdir(path):
        parent = os.path.dirname(path)
        if parent != path:
            _make_durable_folder(parent)
        os.makedirs(path, exist_ok=True)
        _sync(parent)


def _sync(path: str) -> None:
    is_folder = os.path.isdir(path)
    if is_folder and os.name == "nt":  # Windows cannot open a folder.
        return
    descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
