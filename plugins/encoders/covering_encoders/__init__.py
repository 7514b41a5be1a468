"""The encoders of numbers, dates and categories."""

import attrs

from covering_core import Encoder, Encoding, Identity, TrainingColumn, hookimpl
from covering_encoders.dates import Date
from covering_encoders.one_hot import OneHot
from covering_encoders.target import TargetEncoder


@attrs.frozen
class Number(Encoder):
    """The number itself."""

    name = "number"
    interface_version = 1
    reads = "number"

    def fit(self, column: TrainingColumn) -> Encoding:
        return Identity()

    def state_class(self) -> type[Encoding]:
        return Identity


@hookimpl
def covering_encoders() -> list[type[Encoder]]:
    return [Number, Date, OneHot, TargetEncoder]
