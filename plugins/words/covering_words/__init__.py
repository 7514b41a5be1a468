"""The encoders ``words`` and ``sparse``."""

from collections.abc import Callable
from typing import Any, ClassVar

import attrs

from covering_core import Array, Encoder, Encoding, Floats, TrainingColumn, hookimpl


@attrs.frozen
class Words(Encoder):
    """Score each class by a text's words, pairs of words and letters, in any language."""

    name = "words"
    interface_version = 1
    reads = "text"
    supervised = True
    of_pairs: ClassVar[bool] = False

    def fit(self, column: TrainingColumn) -> Encoding:
        from covering_words.training import fit_scorer

        return fit_scorer(column, of_pairs=self.of_pairs)

    def state_class(self) -> type[Encoding]:
        from covering_words.scorer import TextScorer

        return TextScorer

    def out_of_fold(
        self, column: TrainingColumn, encoding: Any, folds: Callable[[], Array]
    ) -> Floats:
        from covering_words.training import cross_fitted

        return cross_fitted(column, encoding, folds())


@attrs.frozen
class Sparse(Words):
    """Score each class by a text of name:value pairs, or of tags."""

    name = "sparse"
    of_pairs: ClassVar[bool] = True


@hookimpl
def covering_encoders() -> list[type[Encoder]]:
    return [Words, Sparse]
