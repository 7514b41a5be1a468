"""Words for the user that name the setting which cures a problem, but not how it is spelled."""

import contextlib
import logging
from collections.abc import Callable, Iterable, Iterator

import attrs


@attrs.frozen
class Setting:
    """A choice that the user can make. It prints as a keyword; the CLI spells it as a flag."""

    name: str
    value: object = None
    """None stands for a value of the user's choice."""

    def __str__(self) -> str:
        return f"`{self.name}`" if self.value is None else f"`{self.name}={self.value!r}`"


Piece = str | Setting


@attrs.frozen
class Message:
    """Text with settings in it."""

    pieces: tuple[Piece, ...]

    def worded(self, spell: Callable[[Setting], str]) -> str:
        """The text, with each setting as ``spell`` writes it."""
        return "".join(spell(each) if isinstance(each, Setting) else each for each in self.pieces)

    def __str__(self) -> str:
        return self.worded(str)


def notice(*pieces: Piece) -> None:
    """Tell the logger ``covering`` of something that was done to the user's data."""
    logging.getLogger("covering").info(Message(pieces))


@contextlib.contextmanager
def no_notices() -> Iterator[None]:
    """Keep quiet during a trial reading, whose notices the real one repeats."""
    logger = logging.getLogger("covering")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled


def listing(names: Iterable[object], most: int = 30) -> str:
    """Join names for a message, cutting a long list short."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def rounded(value: float) -> str:
    """A number for reading, not for testing against."""
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e15 else f"{value + 0.0:.4g}"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"
