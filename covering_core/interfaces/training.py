"""What a part is given to learn from."""

from collections.abc import Callable, Sequence

import attrs
import numpy as np

from covering_core.support.arrays import Bools, Floats, Ints
from covering_core.support.threads import Item, Progress, Result, run_each


@attrs.frozen(eq=False)
class TrainingData:
    """Encoded rows. Parts share these arrays, and must not change them."""

    X: Floats
    """Rows by encoded columns: finite, C-contiguous, and in no promised range."""
    y: Ints
    """Class codes, below ``n_classes``. A view's rows may lack some classes."""
    n_classes: int
    sources: Ints
    """The input column that each encoded column came from, ascending."""
    is_category: Bools
    """Which encoded columns are the 0/1 indicator of one value of a text column."""

    @property
    def n_inputs(self) -> int:
        """The number of input columns."""
        return len(np.unique(self.sources))


@attrs.frozen(eq=False)
class Context:
    """A part's only source of randomness and threads, so that a seed fixes the model."""

    rng: np.random.Generator
    threads: int = 1
    progress: Progress = lambda done: None
    """Call it now and then in a long fit. It raises once the fit has been interrupted."""

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Run ``work`` on each item, in parallel. Draw any random numbers beforehand."""
        return run_each(work, items, self.threads)
