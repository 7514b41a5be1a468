"""The rules of a model's digest."""

import numpy as np

from covering_core.data.table import Table
from covering_core.explaining.clauses import clause
from covering_core.explaining.rules import Rule, RuleSet, classes_in_turn, region_rules
from covering_core.model.conditions import Digest
from covering_core.model.fitted import Model
from covering_core.support.errors import OptionError


def rules_of(model: Model, top: int | None = None) -> RuleSet:
    """The best-supported rules: a summary where many trees vote, or else the regions."""
    if top is not None and top < 1:
        raise OptionError(f"top must be at least 1, got {top}")
    if (digest := model.digest) is None:
        return region_rules(model, top)
    support = digest.counts.sum(axis=1)
    order = np.argsort(-support, kind="stable")
    chosen = order[np.sort(classes_in_turn(digest.labels[order])[:top])]
    asked, agreeing = digest.asked[chosen].sum(axis=0).tolist()
    return RuleSet(
        tuple(_rule(model, digest, number) for number in chosen.tolist()),
        len(digest.rules),
        True,
        model,
        counted_rows=int(support.sum()),
        agreement=agreeing / asked if asked else None,
    )


def rule_for(model: Model, digest: Digest, row: Table) -> Rule:
    """The rule that holds a table's one row."""
    return _rule(model, digest, digest.rule_of(row.values[0].astype(np.float64)), row)


def _rule(model: Model, digest: Digest, number: int, row: Table | None = None) -> Rule:
    """A gap or a text that training never had is named only for a row that has it."""
    labels, clauses = model.classes.tolist(), []
    for condition in digest.rules[number]:
        at = condition.feature
        column, value = model.encoder.schema.features[at], row.values[0, at] if row else 0
        is_unseen = value >= column.greatest
        has_gaps = bool(digest.has_gaps[at] or np.isnan(value))
        unseen = row.cell(0, at) if row and is_unseen else None
        clauses.append(clause(condition, column, has_gaps=has_gaps, unseen=unseen))
    counts, (tested, right) = digest.counts[number], digest.tested[number].tolist()
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
    return Rule(
        labels[digest.labels[number]],
        tuple(each.text for each in clauses) or ("any row",),
        {labels[code]: int(counts[code]) for code in order},
        region=number,
        sql=" AND ".join(each.sql for each in clauses) or "1 = 1",
        precision=right / tested if tested else None,
    )
