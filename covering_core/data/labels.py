"""Labels as class codes, and back exactly as they were given."""

from typing import Any, Self

import attrs
import numpy as np

from covering_core.data.frames import is_missing
from covering_core.support.arrays import Array, Ints, even_sample, require
from covering_core.support.errors import InputError
from covering_core.support.limits import MAX_CLASSES, refuse_past


@attrs.frozen(eq=False)
class Target:
    """The label of each row."""

    codes: Ints
    classes: Array
    """The distinct labels, sorted."""
    name: str | None = None

    @classmethod
    def from_labels(cls, y: Array, name: str | None = None) -> Self:
        """Encode a 1-D array of labels."""
        if y.dtype.kind == "f" and np.isinf(y).any():
            raise InputError("y contains infinity, which is no class")
        classes, codes = _factorise_objects(y) if y.dtype.kind in "OT" else _factorise(y)
        if any(map(is_missing, classes)):
            raise InputError("y contains NaN or another missing value; every row needs a label")
        if any(isinstance(label, float) and label % 1 for label in classes.tolist()):
            raise InputError(
                "Unknown label type: continuous. A classifier needs classes; bin the target, or "
                "give its labels as text"
            )
        refuse_past(len(classes), MAX_CLASSES, "classes", "check that this is the target")
        return cls(codes.astype(np.int32, copy=False), classes, name)

    def take(self, rows: Array) -> Self:
        """The given rows, over the same classes."""
        return attrs.evolve(self, codes=self.codes[rows])


def _factorise(y: Array) -> tuple[Array, Array]:
    """``np.unique`` with its inverse, without sorting every row."""
    if y.dtype.kind in "iub" and len(y) and 0 <= y.min() <= y.max() < 1 << 16:
        codes = y.astype(np.int32)
        present = np.zeros(int(y.max()) + 1, bool)
        present[codes] = True
        if not present.all():
            codes = (np.cumsum(present, dtype=np.int32) - 1)[codes]
        return np.flatnonzero(present).astype(y.dtype), codes
    classes = np.unique(y[even_sample(len(y), 2000)])
    found = np.searchsorted(classes, y)
    rare = classes.take(found, mode="clip") != y
    if rare.any():
        classes = np.union1d(classes, y[rare])
        found = np.searchsorted(classes, y)
    return classes, found


def _factorise_objects(y: Array) -> tuple[Array, Array]:
    cells = y.tolist()
    distinct = list(dict.fromkeys(cells))
    if not any(map(is_missing, distinct)):
        try:
            distinct.sort()
        except TypeError:
            raise InputError("y mixes text and numbers; give labels of one type") from None
    code_of = {label: code for code, label in enumerate(distinct)}
    codes = np.fromiter(map(code_of.__getitem__, cells), np.int32, len(cells))
    return np.array(distinct, object), codes


@attrs.frozen
class StoredClasses:
    """Classes as plain values, with the dtype that they came in."""

    labels: tuple[Any, ...]
    dtype: str

    @classmethod
    def of(cls, classes: Array) -> Self:
        labels = [c.item() if isinstance(c, np.generic) else c for c in classes.tolist()]
        require(
            classes.dtype.kind in "biufUO"
            and all(isinstance(label, str | int | float) for label in labels),
            "labels that are text, numbers or booleans",
        )
        return cls(tuple(labels), "str" if classes.dtype.kind == "U" else classes.dtype.name)

    def to_array(self) -> Array:
        require(np.dtype(self.dtype).kind in "biufUO" and self.dtype[0] in "biufso", "a dtype")
        require(all(isinstance(label, str | int | float) for label in self.labels), "plain labels")
        return np.array(self.labels, self.dtype)
