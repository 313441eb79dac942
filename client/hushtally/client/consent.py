"""Whether the user agrees: the app's argument, the stored answer, and DO_NOT_TRACK."""

import os
from typing import Literal

from hushtally.client.state import State

STORED = "stored"
ConsentArgument = bool | Literal["stored"]


class Consent:
    def __init__(self, state: State, argument: ConsentArgument) -> None:
        self._state = state
        self._needs_stored_yes = argument == STORED
        self.is_possible = bool(argument) and not do_not_track()
        """A test that reads no file. If it is false, so is `is_given`."""

    def is_given(self) -> bool:
        if not self.is_possible or do_not_track():
            return False
        return self.stored is True if self._needs_stored_yes else not self._state.opted_out

    @property
    def stored(self) -> bool | None:
        return False if self._state.opted_out else self._state.opted_in or None

    def give(self) -> None:
        if self._needs_stored_yes or not do_not_track():
            self._state.store_opt_in()
        self._state.remove_opt_out()
        self.is_possible = not do_not_track()

    def withdraw(self) -> None:
        self.is_possible = False
        self._state.store_opt_out()


def do_not_track() -> bool:
    return os.environ.get("DO_NOT_TRACK", "").strip().lower() not in ("", "0", "false", "no")
