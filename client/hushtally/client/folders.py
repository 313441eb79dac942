"""Where a user's state folder lies on each platform."""

import os
import sys


def app_folder(app: str) -> str:
    """It starts with ~ if the user has no home folder."""
    if sys.platform == "win32":
        base = _from_environment("LOCALAPPDATA") or os.path.join("~", "AppData", "Local")
    elif sys.platform == "darwin":
        base = os.path.join("~", "Library", "Application Support")
    else:
        base = _from_environment("XDG_STATE_HOME") or os.path.join("~", ".local", "state")
    return os.path.join(base, app, "hushtally")


def obstacle(given: str, folder: str) -> str | None:
    """Why no state may be kept in the folder that a path was expanded to, if there is a reason."""
    if given.startswith("~") and not os.path.isabs(folder):
        return "the user has no home folder"
    if _is_sudo_in_users_home(folder):
        return "under sudo, it would belong to root in another user's home"
    return None


def _from_environment(name: str) -> str | None:
    path = os.environ.get(name, "")
    return path if os.path.isabs(path) else None


def _is_sudo_in_users_home(folder: str) -> bool:
    """A folder that root made there would shut the user out for good, also from opting out."""
    user = os.environ.get("SUDO_UID", "0")
    if sys.platform == "win32" or user == "0" or os.geteuid() != 0 or os.path.exists(folder):
        return False
    existing = os.path.abspath(folder)
    while not os.path.exists(existing):
        existing = os.path.dirname(existing)
    return str(os.stat(existing).st_uid) == user
