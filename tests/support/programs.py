"""Programs that some tests need."""

import os
import shutil

import pytest


def program(name):
    """Its path. Without it the test is skipped, or fails in CI."""
    path = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on PATH.")
    return path
