"""Errors that several stages raise or catch."""

from hushtally.shared.errors import InputError


class DamagedFileError(InputError):
    """A file that is not whole, or holds rows that no client could have sent."""
