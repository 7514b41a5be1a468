"""Labels as class codes, and back exactly as they were given."""

import re
from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np

from covering_core.data.categories import find_categories
from covering_core.data.cells import Cells, is_null
from covering_core.data.numbers import looks_numeric
from covering_core.data.reading import require_supported
from covering_core.data.texts import GAPS, match_texts, text_of
from covering_core.support.arrays import Array, Bools, Floats, Ints, even_sample, require
from covering_core.support.errors import InputError
from covering_core.support.limits import MAX_CLASSES, refuse_past
from covering_core.support.messages import Setting


@attrs.frozen(eq=False)
class Target:
    """The label of each row, and any weight, group and time."""

    codes: Ints
    classes: Array
    """The distinct labels, sorted."""
    name: str | None = None
    weights: Floats | None = None
    groups: Ints | None = None
    times: Floats | None = None

    @classmethod
    def from_labels(cls, y: Array, name: str | None = None) -> Self:
        """Encode a 1-D array of labels."""
        if y.dtype.kind == "f" and np.isinf(y).any():
            raise InputError("y contains infinity, which is no class")
        classes, codes = _factorise_objects(y) if y.dtype.kind in "OT" else _factorise(y)
        if any(map(is_null, classes)):
            raise InputError("y contains NaN or another missing value; every row needs a label")
        if any(isinstance(label, float) and label % 1 for label in classes.tolist()):
            raise InputError(
                "Unknown label type: continuous. A classifier needs classes; bin the target, or "
                "give its labels as text"
            )
        refuse_past(len(classes), MAX_CLASSES, "classes", "check that this is the target")
        return cls(codes.astype(np.int32, copy=False), classes, name)

    def take(self, rows: Array | slice) -> Self:
        """The given rows, over the same classes."""
        by_row = {name: getattr(self, name) for name in ("codes", "weights", "groups", "times")}
        return attrs.evolve(
            self, **{k: each[rows] for k, each in by_row.items() if each is not None}
        )

    def without_empty_classes(self) -> Self:
        """Over the classes that its rows have."""
        present = np.bincount(self.codes, minlength=len(self.classes)) > 0
        codes = (np.cumsum(present, dtype=np.int32) - 1)[self.codes]
        return attrs.evolve(self, codes=codes, classes=self.classes[present])


def read_labels(cells: Cells, name: str, *, verbatim: bool, typed: bool) -> tuple[Target, Bools]:
    """The labels in a column of a file, and which of its rows have one.

    Labels keep the type that a ``typed`` format gave them. Text becomes whole numbers or booleans
    only where those print back exactly as they were typed.
    """
    require_supported(cells, name)
    positions, texts = find_categories(cells, name, verbatim=verbatim)
    labelled = ~np.isnan(positions)
    if not texts:
        raise InputError(f"the target {name!r} is empty")
    codes = positions[labelled].astype(np.int32)
    if not verbatim and _looks_continuous(texts, np.bincount(codes)):
        raise InputError(
            f"the target {name!r} looks continuous: it has {len(texts):,} different numbers in "
            f"{len(codes):,} rows. Choose another, bin it, or insist with ",
            Setting("categorical"),
        )
    refuse_past(len(texts), MAX_CLASSES, f"classes in {name!r}", "check that this is the target")
    classes = np.array(texts, object)
    if (
        typed
        and cells.storage != "numbers"
        and all(isinstance(v, str | None) for v in cells.distinct.values)
    ):
        return Target(codes, classes, name), labelled
    if set(texts) <= {"False", "True"}:
        classes = classes == "True"
    elif all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in texts):
        classes, ranks = np.unique(classes.astype(np.int64), return_inverse=True)
        codes = ranks.astype(np.int32)[codes]
    return Target(codes, classes, name), labelled


def known_labels(cells: Cells, classes: Array) -> tuple[Array, list[Any]]:
    """Each row's class, or -1 if it has no label; and the classes, followed by any new ones."""
    positions, texts = find_categories(cells, "", verbatim=True)
    found = match_labels(texts, classes.tolist())
    new = [at for at in np.flatnonzero(found < 0).tolist() if texts[at].lower() not in GAPS]
    found[new] = len(classes) + np.arange(len(new))
    codes = np.append(found, -1)[np.nan_to_num(positions, nan=-1).astype(np.intp)]
    return codes, [*classes.tolist(), *(texts[at] for at in new)]


def match_labels(labels: Sequence[Any], classes: Sequence[Any]) -> Array:
    """The class that each label names, whatever the type of either; or -1."""
    texts = list(map(text_of, labels))
    found = match_texts(texts, list(map(text_of, classes)))
    if isinstance(classes[0], bool):
        return np.where(found < 0, match_texts(texts, [str(int(c)) for c in classes]), found)
    return found


def _looks_continuous(texts: list[str], sizes: Array) -> bool:
    if 10 * sum(map(looks_numeric, texts[:1000])) < 9 * len(texts[:1000]):
        return False
    fractions = any(re.search(r"[.,]\d*[1-9]", text) for text in texts)
    if len(texts) > 20:
        return fractions or 10 * int((sizes == 1).sum()) >= len(texts)
    return fractions and len(texts) > max(2, sizes.sum() / 2)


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
    if not any(map(is_null, distinct)):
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
        classes = np.array(self.labels, self.dtype)
        require(len(set(classes.tolist())) == len(classes), "distinct classes")
        return classes
