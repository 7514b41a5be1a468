"""The splitter released-splitter."""

from collections.abc import Iterator

import attrs
from covering_core import Context, Splitter, TrainingData, View, hookimpl, whole


@attrs.frozen
class ReleasedSplitter(Splitter):
    """Grow each member on rows drawn with replacement."""

    name = "released-splitter"
    interface_version = 1

    members: int = attrs.field(default=9, validator=whole(1))
    quorum: float = 0.5

    def split(self, data: TrainingData, context: Context) -> Iterator[View]:
        for _ in range(self.members):
            yield View(rows=context.rng.integers(0, len(data.X), len(data.X)))


@hookimpl
def covering_splitters() -> list[type[Splitter]]:
    return [ReleasedSplitter]
