"""Programs that some tests need."""

import os
import shutil

import pytest


def unavailable(reason):
    """Skips the test, or fails it in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    """Its path."""
    path = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not path:
        unavailable(f"{name} is not on PATH.")
    return path
