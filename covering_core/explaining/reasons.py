"""The columns behind the answers that rows were given."""

from typing import NamedTuple

import numpy as np

from covering_core.data.encoding import Encoded
from covering_core.data.table import Table
from covering_core.explaining.departures import departures
from covering_core.explaining.rules import describe_regions
from covering_core.explaining.shapley import Walks, shares, survey
from covering_core.explaining.wording import cell_phrase
from covering_core.interfaces.tree import CoverTree
from covering_core.model.class_weights import choose
from covering_core.model.fitted import Model, Verdicts
from covering_core.support.arrays import Array, Floats

REASONS = 3
_LEAST_SHARE = 0.0005


class Credits(NamedTuple):
    """Each row's label, or the vote's if it was rejected; and the shares of its probability."""

    labels: Array
    shares: Floats
    """Rows by features, with the baseline last. NaN where a strategy's review set the answer."""


def credits(
    model: Model, table: Table, verdicts: Verdicts, walks: Walks, threads: int = 1
) -> Credits:
    """The shares of the vote; or, where the strategy answered otherwise, of that answer."""
    X = model.encoder.encode_all(table).X
    votes, rejected = model.vote_on(X), verdicts.codes < 0
    labels = np.where(rejected, choose(votes, model.class_weights), verdicts.codes)

    def fall_back(rows: Floats) -> Floats:
        return model.fall_back(Encoded(rows, np.zeros(len(rows))), np.arange(len(rows)))[0]

    def differs(found: Floats) -> Array:
        return np.asarray(~rejected & (np.abs(found - verdicts.confidence) > 1e-6))

    found = np.empty((len(X), len(model.encoder.names) + 1))
    by_strategy = differs(votes[np.arange(len(X)), labels])
    for rows, answer in (~by_strategy, model.vote_on), (by_strategy, fall_back):
        found[rows] = shares(model, X[rows], labels[rows], walks, answer, threads)
    found[differs(found.sum(axis=1))] = np.nan
    return Credits(labels, found)


def reasons(
    model: Model, table: Table, verdicts: Verdicts, threads: int
) -> dict[str, list[str | None]]:
    """Columns of text: each row's main reasons, and what is strange about an uncovered one."""
    found: list[list[str | None]] = [[None] * len(table) for _ in range(REASONS + 1)]
    if model.is_ensemble and len(table):
        credited = credits(model, table, verdicts, survey(model).quick, threads).shares[:, :-1]
        for rank, features in enumerate(np.argsort(-credited, axis=1)[:, :REASONS].T):
            sizes = credited[np.arange(len(table)), features].tolist()
            for row, (feature, size) in enumerate(zip(features.tolist(), sizes, strict=True)):
                if size >= _LEAST_SHARE:
                    found[rank][row] = f"{cell_phrase(table, row, feature)} ({size:+.3f})"
    elif len(table):
        found[0] = _deciding_rules(model, table, verdicts)
    uncovered = np.flatnonzero(~verdicts.covered)
    for row, notes in zip(
        uncovered.tolist(), departures(model, table.take(uncovered), REASONS), strict=True
    ):
        found[-1][row] = "; ".join(each.note for each in notes) or None
    return dict(zip([*(f"why_{at + 1}" for at in range(REASONS)), "strange"], found, strict=True))


def _deciding_rules(model: Model, table: Table, verdicts: Verdicts) -> list[str | None]:
    """In a single tree, the reason is the region that holds the row."""
    (member,) = model.committee.members
    assert isinstance(member.tree, CoverTree)
    regions = member.tree.locate(member.view(model.encoder.encode_all(table).X))
    regions = np.where(verdicts.covered, regions, -1)
    held = np.unique(regions[regions >= 0])
    rules = describe_regions(model, 0, held) if held.size else []
    texts = {rule.region: " and ".join(rule.conditions) for rule in rules}
    return [texts.get(region) for region in regions.tolist()]
