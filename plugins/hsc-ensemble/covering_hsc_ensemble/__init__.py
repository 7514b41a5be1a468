"""The ``hsc-ensemble`` splitter (He, Luo, Zhuang and Shi, section 3.1)."""

from collections.abc import Iterator

import attrs
import numpy as np
from attrs.validators import ge, le

from covering_core import Context, Splitter, TrainingData, View, hookimpl, whole


@attrs.frozen
class HscEnsemble(Splitter):
    """Grow one member on each group of consecutive columns."""

    name = "hsc-ensemble"
    interface_version = 1

    width: int = attrs.field(default=3, validator=whole(1))
    quorum: float = attrs.field(default=1.0, validator=[ge(0), le(1)])

    def split(self, data: TrainingData, context: Context) -> Iterator[View]:
        n_inputs = data.n_inputs
        for start in range(0, n_inputs, self.width):
            # A short last group reuses columns of the one before.
            end = min(start + self.width, n_inputs)
            yield View(columns=np.arange(max(0, end - self.width), end))


@hookimpl
def covering_splitters() -> list[type[Splitter]]:
    return [HscEnsemble]
