"""The hook through which `testing.capture` takes the place of every client in the process."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hushtally.client.testing import Recorded

active: list["Recorded"] = []
