"""Opening a file that may be compressed. Its first bytes say how, whatever its name is."""

import bz2
import gzip
import io
import lzma
import os
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from hushtally.aggregator.io.locations import Path


def _members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Without folders, and the hidden files that macOS adds."""
    return [each for each in archive.infolist() if not re.search(r"/$|(^|/)\.", each.filename)]


def _unzip(file: Any) -> Any:
    archive = zipfile.ZipFile(file if file.seekable() else io.BytesIO(file.read()))
    members = _members(archive)
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        raise OSError("it is a spreadsheet or a document. Save it as CSV")
    if len(members) != 1:
        raise OSError(f"it is a zip archive of {len(members)} files. Unpack the one to read")
    if members[0].flag_bits & 1:
        raise OSError("it is a zip archive with a password. Unpack it")
    return archive.open(members[0])


_OPENERS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
    rb"PK(\x03\x04|\x05\x06)": _unzip,
}
_NOT_TEXT = {
    rb"(?s).{257}ustar(\x00|  \x00)": "a tar archive. Unpack it",
    rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18": "a 7z, RAR or LZ4 archive. Unpack it",
    rb"PAR1\x15|\xd0\xcf\x11\xe0": "a Parquet or Excel file. Save it as CSV",
}


@contextmanager
def decompressed(path: Path) -> Iterator[io.BufferedReader]:
    """The file's content. A damaged or unsupported archive raises OSError."""
    try:
        with open(path, "rb") as file:
            found = (opener for magic, opener in _OPENERS.items() if re.match(magic, file.peek()))
            opener = next(found, None)
            with io.BufferedReader(opener(file)) if opener else file as data:
                for magic, what in _NOT_TEXT.items():
                    if re.match(magic, data.peek()):
                        raise OSError(f"it is {what}")
                yield data
    except (zipfile.BadZipFile, lzma.LZMAError, NotImplementedError) as error:
        raise OSError(f"its archive is damaged or unsupported ({error})") from None


def content_name(path: Path) -> str:
    """The name that a readable file would have once unpacked."""
    if os.path.isfile(path) and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return "".join(each.filename for each in _members(archive))
    return re.sub(r"(?i)\.(gz|bz2|xz|zst|zip)$", "", os.fspath(path))
