"""Rules on a table's own columns, and the surrogate tree whose leaves they are."""

import attrs
import numpy as np

from covering_core.data.schema import CATEGORY, Schema
from covering_core.support.arrays import Array, Bools, Floats, require, within


@attrs.frozen(kw_only=True)
class Condition:
    """What a rule asks of one feature. By default, nothing."""

    feature: int
    low: float = -np.inf
    high: float = np.inf
    """A number or date passes if ``low < value <= high``."""
    values: tuple[int, ...] = ()
    excluded: bool = True
    """Text passes if it is one of ``values``; or if they are excluded, if it is not."""
    missing: bool = True
    """Whether a gap passes."""

    def holds(self, cells: Floats) -> Bools:
        passed = (self.low < cells) & (cells <= self.high)
        if self.values or not self.excluded:
            named = np.zeros(len(cells), bool)
            for value in self.values:
                named |= cells == value
            passed &= named != self.excluded
        return np.asarray(passed | np.isnan(cells) if self.missing else passed)

    def cut_at(self, limit: float, gap_is_low: bool) -> "tuple[Condition, Condition]":
        """The part up to a limit, and the rest."""
        return (
            attrs.evolve(self, high=min(self.high, limit), missing=self.missing and gap_is_low),
            attrs.evolve(self, low=max(self.low, limit), missing=self.missing and not gap_is_low),
        )

    def parted(self, named: set[int], gap_is_named: bool) -> "tuple[Condition, Condition]":
        """The part that has one of these values, and the rest."""
        own = set(self.values)
        inside, outside = (
            (named - own, named | own) if self.excluded else (own & named, own - named)
        )
        return (
            attrs.evolve(
                self,
                values=tuple(sorted(inside)),
                excluded=False,
                missing=self.missing and gap_is_named,
            ),
            attrs.evolve(
                self, values=tuple(sorted(outside)), missing=self.missing and not gap_is_named
            ),
        )


Conditions = tuple[Condition, ...]


@attrs.frozen(eq=False, kw_only=True)
class Surrogate:
    """A short tree and background rows, which explain a vote of many trees and cast none."""

    rules: tuple[tuple[Condition, ...], ...]
    """Every possible row matches exactly one."""
    labels: Array
    """(rules,) Each one's class."""
    counts: Array
    """(rules, classes) The counted rows, which are all the training rows or a sample."""
    tested: Array
    """(rules, 2) The rows that did not shape the rule, and those of them with its label."""
    asked: Array
    """(rules, 2) The rows that the model was asked about, and those it gave the rule's label."""
    answers: Array | None
    """(rules, classes + 1) Those rows by the model's answer, and last the ones that got none."""
    has_gaps: Bools
    """(features,) Whether a counted row lacks it."""
    background: Floats
    """(rows, features) Made up like the training rows; a row is credited against them."""
    counted: str = "training row"
    """What the counted rows are."""

    def rule_of(self, values: Floats) -> int:
        """The rule that holds a row."""
        misses = [
            sum(not c.holds(values[[c.feature]].astype(float))[0] for c in rule)
            for rule in self.rules
        ]
        return int(np.argmin(misses))

    def validate(self, schema: Schema, n_classes: int) -> None:
        n_rules, features = len(self.rules), schema.features
        require(n_rules and self.labels.shape == (n_rules,), "a label a rule")
        require(self.labels.dtype.kind == "i" and within(self.labels, 0, n_classes), "known labels")
        counted = [(self.counts, n_classes), (self.tested, 2), (self.asked, 2)]
        for each, width in counted + (
            [] if self.answers is None else [(self.answers, n_classes + 1)]
        ):
            require(each.shape == (n_rules, width) and within(each, 0, 2**48), "counts of rows")
        for condition in (each for rule in self.rules for each in rule):
            require(0 <= condition.feature < len(features), "known features")
            known = len(features[condition.feature].categories)
            require(all(0 <= value < known for value in condition.values), "known values")
        rows = self.background
        require(rows.shape[1:] == self.has_gaps.shape == (len(features),) and len(rows), "rows")
        is_text = [column.kind == CATEGORY for column in features]
        require(not np.isinf(rows).any() and not (rows[:, is_text] < 0).any(), "possible rows")
