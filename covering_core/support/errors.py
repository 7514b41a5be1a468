"""The errors that a user can cause and cure. The CLI prints them with no traceback."""

from collections.abc import Iterable


class CoveringError(ValueError):
    """Base of every error whose message names a cause that the user can mend."""


class InputError(CoveringError):
    """The data cannot be read or used as given."""


class OptionError(CoveringError):
    """A part, an option or an option's value is not valid."""


class PluginError(CoveringError):
    """A plugin is broken, or broke its contract."""


class ModelFileError(CoveringError):
    """A model file cannot be written or read."""


def listing(names: Iterable[object], most: int = 30) -> str:
    """Join names for a message, cutting a long list short."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
