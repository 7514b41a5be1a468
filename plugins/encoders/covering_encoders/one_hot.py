"""The encoder ``one-hot``."""

import attrs
import numpy as np

from covering_core import Array, Encoder, Encoding, Floats, Names, Output, Role, TrainingColumn


@attrs.frozen(eq=False)
class Indicators(Encoding):
    codes: Array
    """(outputs,) The category that each is 1 for."""

    def outputs(self, names: Names) -> list[Output]:
        values = [*names.categories, "another value"]
        return [
            Output(f"{names.column} is {values[code] or 'missing'}", Role.INDICATOR, (0, 1))
            for code in self.codes.tolist()
        ]

    def encode(self, cells: Array) -> Floats:
        return np.asarray(cells[:, None] == self.codes, np.float64)


@attrs.frozen
class OneHot(Encoder):
    """A 0/1 column for each category."""

    name = "one-hot"
    interface_version = 1
    reads = "category"

    def fit(self, column: TrainingColumn) -> Encoding:
        return Indicators(np.arange(len(column.names.categories) or 1))

    def state_class(self) -> type[Encoding]:
        return Indicators
