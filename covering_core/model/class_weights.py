"""Which label some probabilities earn, where classes differ in what it costs to miss them."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Self

import attrs
import numpy as np

from covering_core.data.labels import match_labels
from covering_core.parts.recipe import ClassWeight
from covering_core.support.arrays import Array, Floats, require, within
from covering_core.support.errors import OptionError
from covering_core.support.messages import Piece, Setting, listing

_LEAST_PROBABILITY = 1e-6
"""A pure region gives the other classes nothing, which no weight could outbid."""


@attrs.frozen(eq=False)
class ClassWeights:
    """A weight for each class."""

    weights: Floats  # (classes,)
    balanced: bool

    @classmethod
    def of(cls, given: ClassWeight, classes: Array, sizes: Array) -> Self | None:
        """What the user gave, for classes of these sizes."""
        name = Setting("class_weight")
        if given is None:
            return None
        if isinstance(given, str) and given == "balanced":
            shares = np.where(sizes > 0, sizes / sizes.sum(), np.inf)
            return cls(1 / (len(sizes) * shares), balanced=True)
        if not isinstance(given, Mapping):
            raise OptionError(name, f" is 'balanced' or a weight for each label, not {given!r}")
        weights = by_class(given, classes.tolist(), name)
        if not weights.any():
            raise OptionError(name, " gives every class a weight of zero")
        return cls(weights, balanced=False)

    def as_given(self, classes: Array) -> ClassWeight:
        by_label = dict(zip(classes.tolist(), self.weights.tolist(), strict=True))
        return "balanced" if self.balanced else by_label

    def validate(self, n_classes: int) -> None:
        weights = self.weights
        require(weights.shape == (n_classes,) and within(weights, 0, np.inf), "a weight a class")


def by_class(given: Mapping[Any, float], classes: Sequence[Any], name: Piece) -> Floats:
    """The number that the option ``name`` gives each class by its label, or 1 if it gives none."""
    if not all(isinstance(each, Real) and 0 <= float(each) < np.inf for each in given.values()):
        raise OptionError(name, " takes finite numbers of zero or more")
    codes, values = match_labels(list(given), classes), np.ones(len(classes))
    # As in scikit-learn: a fold may lack a class, so a spare label is a mistake only then.
    if (codes < 0).any() and (codes >= 0).sum() < len(classes):
        unknown = list(given)[codes.argmin()]
        raise OptionError(name, f" names {unknown!r}, but the classes are {listing(classes)}")
    values[codes[codes >= 0]] = np.array(list(given.values()), float)[codes >= 0]
    return values


def choose(probabilities: Floats, by: ClassWeights | None) -> Array:
    """Each row's class of greatest weighted probability."""
    return heaviest(probabilities, by.weights if by else None)


def heaviest(probabilities: Floats, class_weights: Floats | None) -> Array:
    """The same by an array of weights, in numpy that an exporter can trace."""
    if class_weights is not None:
        probabilities = np.maximum(probabilities, _LEAST_PROBABILITY) * class_weights
    codes: Array = probabilities.argmax(axis=1)
    return codes
