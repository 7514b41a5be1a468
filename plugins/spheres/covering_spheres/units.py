"""The float32 units in which trees and neighbours measure rows. ``Z`` is rows in these units."""

from typing import Self

import attrs
import numpy as np

from covering_core import Array, Context, Floats, even_sample, kernel, require, robust_scaling
from covering_spheres import tuning

FARTHEST, _FINEST = 1e12, 1e-20
"""Within these, squares and reciprocals stay finite in float32."""
_LEAST_SCALE = 1e-300


@attrs.frozen(eq=False, kw_only=True)
class Units:
    """Each column from its median, in spans of its bulk, whatever scaling the model has."""

    offset: Floats  # (columns,)
    scale: Floats  # (columns,)

    @classmethod
    def of(cls, X: Floats) -> Self:
        offset, scale = robust_scaling(X[even_sample(len(X), tuning.UNIT_SAMPLE_ROWS)])
        return cls(offset=offset, scale=np.maximum(scale, _LEAST_SCALE))

    def convert(self, X: Floats) -> Array:
        Z = np.empty(X.shape, np.float32)
        _convert(X, self.offset, self.scale, Z)
        return Z

    def trace(self, X: Floats) -> Array:
        """The same, in numpy that an exporter can trace."""
        Z = ((X - self.offset) / self.scale).clip(-FARTHEST, FARTHEST)
        return np.where(np.abs(Z) > _FINEST, Z, 0.0).astype(np.float32)

    def convert_in_parallel(self, X: Floats, context: Context) -> Array:
        Z, step = np.empty(X.shape, np.float32), max(1, tuning.CONVERT_BLOCK_CELLS // X.shape[1])
        blocks = [slice(start, start + step) for start in range(0, len(X), step)]
        context.map(lambda block: _convert(X[block], self.offset, self.scale, Z[block]), blocks)
        return Z

    def validate(self, n_columns: int) -> None:
        require(self.offset.shape == self.scale.shape == (n_columns,), "units for each column")
        require(
            np.isfinite([self.offset, self.scale]).all() and (self.scale > 0).all(), "finite units"
        )


@kernel()
def _convert(X: Floats, offset: Floats, scale: Floats, Z: Array) -> None:
    for row in range(X.shape[0]):
        for column in range(X.shape[1]):
            # Halved, so that the difference of two huge values cannot overflow.
            value = (X[row, column] / 2 - offset[column] / 2) / scale[column] * 2
            Z[row, column] = min(max(value, -FARTHEST), FARTHEST) if abs(value) > _FINEST else 0.0
