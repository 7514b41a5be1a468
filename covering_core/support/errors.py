"""The errors that a user can cause and cure. The CLI prints them with no traceback."""

from covering_core.support.messages import Message, Piece


class CoveringError(ValueError):
    """Base of every error whose message names a cause that the user can mend."""

    def __init__(self, *pieces: Piece) -> None:
        super().__init__(*pieces)

    @property
    def message(self) -> Message:
        """The text, and any settings that it names."""
        return Message(self.args)

    def __str__(self) -> str:
        return str(self.message)


class InputError(CoveringError):
    """The data cannot be read or used as given."""


class CellError(InputError):
    """One cell cannot be read."""


class OptionError(CoveringError):
    """A part, an option or an option's value is not valid."""


class ExportError(CoveringError):
    """A model that cannot be written for another runtime."""


class PluginError(CoveringError):
    """A plugin is broken, or broke its contract."""


class ModelFileError(CoveringError):
    """A model file cannot be written or read."""


class DataWarning(UserWarning):
    """Some of the data was left out, or is too little for what was asked."""
