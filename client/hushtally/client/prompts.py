"""The usual `mytool telemetry on|off|status` command, and the question on the first run."""

import sys

from hushtally.client.client import Client
from hushtally.client.consent import do_not_track
from hushtally.shared.errors import InputError
from hushtally.shared.messages import shown


def telemetry_command(client: Client, action: str) -> str:
    """Carry out the `action` "on", "off" or "status" for a `client`, and give the text to show.

    Any other action raises HushtallyError, so that a mistyped "off" does not seem to succeed.
    """
    if action == "status":
        return client.describe()
    if action not in ("on", "off"):
        raise InputError(f"The action must be on, off or status, not {shown(action)}.")
    if action == "on":
        client.opt_in()
    else:
        client.opt_out()
    text = client._state_in_words()
    if client.stored_consent is not (action == "on") and client.problem:
        text += f" Your choice could not be stored, and will not last. {client.problem}"
    return text


def ask_consent(client: Client, question: str) -> bool:
    """Put the `question` on the terminal, unless the user has answered it for this `client`.

    Gives `client.enabled`. Without a terminal, during a pause and under DO_NOT_TRACK, it asks and
    stores nothing.
    """
    on_terminal = all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))
    may_ask = on_terminal and not do_not_track() and not client._device.is_paused
    while may_ask and client.stored_consent is None:
        print(f"{question} [y/N, or ? for details] ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.readline()
        answer = line.strip().lower()
        if answer == "?":
            print(client.describe(), file=sys.stderr)
        elif answer in ("y", "yes", "n", "no", ""):
            if line:  # The end of the input is no answer.
                telemetry_command(client, "on" if answer.startswith("y") else "off")
            break
    return client.enabled
