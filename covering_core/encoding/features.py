"""One column with its encoder and what that learned, held to the encoder's contract."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from covering_core.interfaces.encoder import Encoder, Encoding, Names, Output
from covering_core.interfaces.training import Role
from covering_core.parts.contracts import broken, call, checked
from covering_core.support.arrays import Array, Floats
from covering_core.support.errors import InputError
from covering_core.support.threads import Result


@attrs.frozen(eq=False)
class Feature:
    """A column that a model uses."""

    names: Names
    encoder: Encoder
    encoding: Encoding
    flags_gaps: bool
    """Whether a last encoded column is 1 where the cell is missing."""

    @cached_property
    def outputs(self) -> tuple[Output, ...]:
        """The encoding's, and any flag of gaps."""
        found = tuple(call(self.encoder, self.encoding.outputs, self.names))
        if not found or not all(isinstance(each, Output) for each in found):
            raise broken(self.encoder, "outputs must give at least one Output, and nothing else")
        return found + (Output(f"{self.names.column} is missing", Role.MISSING, (0, 1)),) * (
            self.flags_gaps
        )

    @cached_property
    def by_entry(self) -> Floats:
        """Of a column of categories: the outputs for each, and last for any other value."""
        return self.encode(np.arange(len(self.names.categories) + 1))

    def encode(self, cells: Array) -> Floats:
        if not len(cells):
            return np.empty((0, len(self.outputs) - self.flags_gaps))
        return self.checked(ask(self.encoder, self.names, self.encoding.encode, cells), len(cells))

    def checked(self, outputs: object, n_rows: int) -> Floats:
        what = f"what it makes of {self.names.column!r}"
        found = checked(
            self.encoder, what, outputs, "biuf", (n_rows, len(self.outputs) - self.flags_gaps)
        )
        if not np.isfinite(found).all():
            raise broken(self.encoder, f"{what} must be finite")
        return found


def ask(encoder: Encoder, names: Names, method: Callable[..., Result], *arguments: Any) -> Result:
    """Call an encoder. If it refuses a cell, the error names the column."""
    try:
        return call(encoder, method, *arguments)
    except InputError as error:
        raise InputError(f"column {names.column!r}: ", *error.args) from error
