"""Listing a local folder and all below it.

Arrow's own listing ends at the first folder that it cannot read, private or not, and passes over
broken links in silence.
"""

import os
import stat
from collections.abc import Callable, Iterator
from typing import NamedTuple

NOT_UTF8 = "Arrow cannot open a path that is not UTF-8. Rename it."

OnFault = Callable[[str, str], object]
"""Takes a path that cannot be listed, and the reason."""


class FileStatus(NamedTuple):
    path: str
    size: int
    modified_ns: int


def is_private(name: str) -> bool:
    return name.startswith(("_", ".")) or name == "lost+found"


def printable_path(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def walk(folder: str, on_fault: OnFault, attempts: int = 100) -> Iterator[FileStatus]:
    """Each file that is not private. Links are followed."""
    try:
        names = os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        on_fault(folder, f"cannot be listed: {error.strerror}.")
        return
    found, faults, prefix = [], [], f"{folder.rstrip('/')}/"
    for path in (prefix + name for name in names if not is_private(name)):
        if not path.isascii() and printable_path(path) != path:
            faults.append((printable_path(path), NOT_UTF8))
            continue
        try:
            found.append((path, os.stat(path)))
        except FileNotFoundError:
            if os.path.islink(path):
                faults.append((path, "is a link to something that is not there."))
            elif attempts:
                # Deleted just now, perhaps for a compacted file that is not among these names.
                yield from walk(folder, on_fault, attempts - 1)
                return
        except OSError as error:
            faults.append((path, f"cannot be read: {error.strerror}."))
    for fault in faults:
        on_fault(*fault)
    for path, status in found:
        if stat.S_ISDIR(status.st_mode):
            yield from walk(path, on_fault)
        elif stat.S_ISREG(status.st_mode):
            yield FileStatus(path, status.st_size, status.st_mtime_ns)
