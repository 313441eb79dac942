"""Listing a local folder and all below it.

Arrow's own listing ends at the first folder that it cannot read, private or not, and passes over
broken links in silence.
"""

import os
import stat
from collections.abc import Callable, Iterator
from typing import Any

from pyarrow import fs

NOT_UTF8 = "Arrow cannot open a path that is not UTF-8. Rename it."

OnFault = Callable[[str, str], object]
"""Takes a path that cannot be listed, and the reason."""


def is_private(name: str) -> bool:
    return name.startswith(("_", ".")) or name == "lost+found"


def printable_path(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def walk(folder: str, on_fault: OnFault) -> Iterator[Any]:
    """Arrow's FileInfo for each file that is not private. Links are followed."""
    try:
        names = os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        on_fault(folder, f"cannot be listed: {error.strerror}.")
        return
    for path in (f"{folder.rstrip('/')}/{name}" for name in names if not is_private(name)):
        if printable_path(path) != path:
            on_fault(printable_path(path), NOT_UTF8)
            continue
        try:
            status = os.stat(path)
        except OSError as error:
            if not isinstance(error, FileNotFoundError):
                on_fault(path, f"cannot be read: {error.strerror}.")
            elif os.path.islink(path):  # Anything else was deleted just now.
                on_fault(path, "is a link to something that is not there.")
            continue
        if stat.S_ISDIR(status.st_mode):
            yield from walk(path, on_fault)
        elif stat.S_ISREG(status.st_mode):
            size, modified = status.st_size, status.st_mtime_ns
            yield fs.FileInfo(path, fs.FileType.File, size=size, mtime_ns=modified)
