"""The errors that Hushtally raises on purpose. No message holds a recorded value."""


class HushtallyError(Exception):
    """The base of Hushtally's errors. Commands print its message, with no traceback."""


class MetricsError(HushtallyError, ValueError):
    """metrics.toml cannot be read, or declares something impossible."""


class InputError(HushtallyError, ValueError):
    """A file or an argument cannot be used."""
