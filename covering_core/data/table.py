"""The one form in which rows reach a model, whether from an array, a frame or a file."""

import unicodedata
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from covering_core.support.arrays import Array
from covering_core.support.errors import InputError
from covering_core.support.messages import listing


@attrs.frozen(eq=False)
class Table:
    """Rows by input columns, with NaN for a missing cell."""

    values: Array
    """A numeric matrix. A text column holds positions in its list of ``categories``."""
    names: tuple[str, ...] | None = None
    categories: dict[int, Sequence[str]] = attrs.Factory(dict)
    named: bool = True
    """False where ``names`` were made up for a file with no header."""

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Array | slice) -> Self:
        """The given rows."""
        return attrs.evolve(self, values=self.values[rows])


def numbered_names(count: int) -> tuple[str, ...]:
    """Names for columns that have none."""
    return tuple(f"column{number}" for number in range(1, count + 1))


def folded(text: str) -> str:
    """Text less what varies with the typist: letter case and width, padding, a word's full stop."""
    plain = " ".join(unicodedata.normalize("NFKC", text).split()).casefold()
    return plain[:-1] if plain.endswith(".") and plain[-4:-1].isalpha() else plain


def match_texts(texts: Sequence[str], known: Sequence[str]) -> Array:
    """Where each text is in ``known``: exactly, or else but for case and padding; -1 if nowhere.

    A loose match counts only where it is the only one.
    """
    exact = {text: position for position, text in enumerate(known)}
    if all(text in exact for text in texts):
        return np.array([exact[text] for text in texts], np.intp)
    loose: dict[str, int] = {}
    for position, text in enumerate(known):
        loose[folded(text)] = -1 if folded(text) in loose else position
    return np.array([exact.get(text, loose.get(folded(text), -1)) for text in texts], np.intp)


def find_columns(wanted: Sequence[str], present: Sequence[str]) -> list[int]:
    """The position of each wanted column among those present."""
    positions: list[int] = match_texts(wanted, present).tolist()
    exact = set(present)
    taken = {at for name, at in zip(wanted, positions, strict=True) if name in exact}
    missing = [
        repr(name)
        for name, at in zip(wanted, positions, strict=True)
        if at < 0 or (name not in exact and at in taken)
    ]
    if missing:
        raise InputError(
            f"the model needs the column {listing(missing)}, but the data has "
            f"{listing(map(repr, present))}"
        )
    return positions
