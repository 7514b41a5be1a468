"""The ``bagging`` splitter."""

from collections.abc import Iterator

import attrs
import numpy as np
from attrs.validators import ge, gt, le

from covering_core import Array, Context, Splitter, TrainingData, View, hookimpl, whole


@attrs.frozen
class Bagging(Splitter):
    """Grow each member on random rows and columns, drawn without replacement."""

    name = "bagging"
    interface_version = 1
    quick = "members=5"

    members: int = attrs.field(default=100, validator=whole(1, 10_000))
    rows: float = attrs.field(default=0.8, validator=[gt(0), le(1)])
    columns: float = attrs.field(default=0.5, validator=[gt(0), le(1)])
    quorum: float = attrs.field(default=0.5, validator=[ge(0), le(1)])

    def split(self, data: TrainingData, context: Context) -> Iterator[View]:
        def draw(count: int, share: float) -> Array:
            size = max(1, int(count * share + 0.5))
            return np.sort(context.rng.choice(count, size, replace=False)).astype(np.int32)

        for _ in range(self.members):
            yield View(draw(len(data.X), self.rows), draw(data.n_inputs, self.columns))


@hookimpl
def covering_splitters() -> list[type[Splitter]]:
    return [Bagging]
