"""Explaining a vote of many trees: by Shapley values, counterfactuals and a surrogate tree."""

from collections.abc import Collection, Iterator
from typing import Any

import attrs
import numpy as np

from covering_core.data.table import Table
from covering_core.encoding.table_encoder import Encoded
from covering_core.explaining import shapley
from covering_core.explaining.clauses import clause
from covering_core.explaining.counterfactuals import nearest_counterfactual
from covering_core.explaining.explainer import REASONS, Explainer, Texts
from covering_core.explaining.explanation import FEW, Grounds
from covering_core.explaining.rules import Rule, RuleSet, counted
from covering_core.explaining.words import phrases
from covering_core.model.fitted import Verdicts
from covering_core.model.surrogate import Surrogate
from covering_core.support.arrays import Array, Floats
from covering_core.support.messages import listing, percent

_LEAST_SHARE = 0.0005


@attrs.frozen(eq=False)
class EnsembleExplainer(Explainer):
    surrogate: Surrogate
    is_sliced = False

    def _importances(self) -> Floats:
        return shapley.mean_shares(self.model)

    def shares(self, table: Table, code: int, features: Array, threads: int) -> Floats:
        model, X = self.model, self.model.encoder.encode_all(table).X
        walks, labels = shapley.walks_of(model), np.full(len(X), code)
        walks = walks._replace(is_wanted=np.isin(np.arange(len(walks.is_wanted)), features))
        return shapley.shares(model, X, labels, walks, model.vote_on, threads)[:, features]

    def _credits(self, table: Table, verdicts: Verdicts, threads: int = 1) -> tuple[Array, Floats]:
        """Each row's label, or the vote's if it was rejected; and the shares of its probability.

        Those are of the vote, or else of the strategy's answer; NaN if a review set the answer.
        """
        model, X = self.model, self.model.encoder.encode_all(table).X
        votes, rejected, walks = model.vote_on(X), verdicts.codes < 0, shapley.walks_of(model)
        labels = np.where(rejected, model.labels_of(votes), verdicts.codes)

        def fall_back(rows: Floats) -> Floats:
            return model.fall_back(Encoded(rows, np.zeros(len(rows))), np.arange(len(rows)))[0]

        def differs(found: Floats) -> Array:
            return np.asarray(~rejected & (np.abs(found - verdicts.confidence) > 1e-6))

        found = np.empty((len(X), len(model.encoder.names) + 1))
        by_strategy = differs(votes[np.arange(len(X)), labels])
        for rows, answer in (~by_strategy, model.vote_on), (by_strategy, fall_back):
            found[rows] = shapley.shares(model, X[rows], labels[rows], walks, answer, threads)
        found[differs(found.sum(axis=1))] = np.nan
        return labels, found

    def _reasons(self, table: Table, verdicts: Verdicts, threads: int) -> list[Texts]:
        return self._worded(table, *self._credits(table, verdicts, threads))

    def _worded(self, table: Table, labels: Array, shares: Floats) -> list[Texts]:
        """The greatest shares, each with the class that it counts toward."""
        found: list[Texts] = []
        classes = self.model.classes.tolist()
        for features in np.argsort(-shares[:, :-1], axis=1, kind="stable")[:, :REASONS].T:
            sizes = shares[np.arange(len(table)), features]
            rows = np.flatnonzero(sizes >= _LEAST_SHARE)
            texts = phrases(self.model, table.take(rows), features[rows], labels[rows], sizes[rows])
            found.append([None] * len(table))
            for row, text, size in zip(rows.tolist(), texts, sizes[rows].tolist(), strict=True):
                found[-1][row] = f"{text}, toward {classes[labels[row]]} ({size:+.3f})"
        return found

    def _grounds(
        self, table: Table, verdicts: Verdicts, votes: Floats, fixed: Collection[int]
    ) -> Iterator[Grounds]:
        model, names, labels = self.model, table.schema.names, self.model.classes.tolist()
        codes, credits = self._credits(table, verdicts)
        wide, reasons = model.encoder.widened(table), self._worded(table, codes, credits)
        for at, (*_, baseline) in enumerate(credits.tolist()):
            row, shares, vote = table.take(slice(at, at + 1)), credits[at, :-1], votes[at].tolist()
            ranked = [] if np.isnan(baseline) else np.argsort(-abs(shares), kind="stable").tolist()
            for_it = [each for each in ranked if shares[each] >= _LEAST_SHARE][:REASONS]
            others = [each for each in ranked if each not in for_it and abs(shares[each]) >= 0.005]
            shown = sorted([*for_it, *others][:FEW], key=lambda each: -shares[each])
            rule = self._rule(self.surrogate.rule_of(wide.values[at]), wide.take(slice(at, at + 1)))
            own, same = np.array(shown, np.intp), np.full(len(shown), at)
            texts = phrases(model, table.take(same), own, codes[same], shares[own])
            differs = rule.label != labels[codes[at]]
            yield Grounds(
                region=rule,
                region_title="Summary rule" + ", which the model departs from here" * differs,
                vote={labels[c]: vote[c] for c in np.argsort(-votes[at], kind="stable") if vote[c]},
                mattered={names[each]: float(shares[each]) for each in ranked},
                baseline=baseline if ranked else None,
                change=nearest_counterfactual(model, row, verdicts.codes[at], shares, fixed),
                reasons=tuple(text for column in reasons if (text := column[at])),
                credited=labels[codes[at]],
                cells={names[each]: text for each, text in zip(shown, texts, strict=True)},
            )

    def _rules(self, top: int | None) -> RuleSet:
        surrogate, support = self.surrogate, self.surrogate.counts.sum(axis=1)
        order, n_rows = np.argsort(-support, kind="stable"), int(support.sum())
        chosen = order[np.sort(_classes_in_turn(surrogate.labels[order])[:top])]
        asked, agreeing = surrogate.asked[chosen].sum(axis=0).tolist()
        reach, agreement = int(support[chosen].sum()) / n_rows, agreeing / asked if asked else None
        by_class, by_class_text = self._agreement_by_class(chosen)
        sample = "a sample of " * int(n_rows < self.model.origin.class_rows.sum())
        return RuleSet(
            rules=tuple(map(self._rule, chosen.tolist())),
            total=len(support),
            agreement_by_class=by_class,
            title=f"{len(chosen):,} of {len(support):,} rules, best supported first. "
            "This is a summary: many trees vote, and no one rule decides a row.\n"
            f"They reach {percent(reach)} of {sample}{counted(n_rows, surrogate.counted)}, and the "
            f"model agrees with them on {percent(agreement)} of those. "
            f"Precision is on rows that did not shape a rule.{by_class_text}",
            classes=self.model.classes.tolist(),
            counted_rows=n_rows,
            reach=reach,
            agreement=agreement,
        )

    def _agreement_by_class(self, chosen: Array) -> tuple[dict[Any, float], str]:
        """Of the rows to which the model gives a label, the share that these rules give it too."""
        answers, labels = self.surrogate.answers, self.model.classes.tolist()
        if answers is None:
            return {}, ""
        (*given, rejected), own = answers.sum(axis=0).tolist(), self.surrogate.labels[chosen]
        same = np.bincount(own, answers[chosen, own], len(labels))
        found = {labels[at]: float(same[at] / rows) for at, rows in enumerate(given) if rows}
        worst = sorted(found, key=found.__getitem__)
        shares = listing((f"{found[label]:.0%} for {label}" for label in worst), 10)
        text = f"\nWhere the model gives a label, these rules give it too: {shares}." * bool(found)
        if rejected:
            share = percent(rejected / answers.sum())
            text += f"\nThe model leaves {share} of rows with no label, and the rules none."
        return found, text

    def _rule(self, number: int, row: Table | None = None) -> Rule:
        """A gap or a text that training never had is named only for a row that has it."""
        surrogate, encoder = self.surrogate, self.model.encoder
        labels, clauses, conditions = self.model.classes.tolist(), [], surrogate.rules[number]
        for condition in conditions:
            at = condition.feature
            column, value = encoder.wide_schema.features[at], row.values[0, at] if row else 0
            has_gaps = bool(surrogate.has_gaps[at] or np.isnan(value))
            unseen = row.cell(0, at) if row and value >= column.greatest else None
            clauses.append(clause(condition, column, has_gaps=has_gaps, unseen=unseen))
        counts, (tested, right) = surrogate.counts[number], surrogate.tested[number].tolist()
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
        is_plain = all(each.feature < len(encoder.features) for each in conditions)
        return Rule(
            label=labels[surrogate.labels[number]],
            conditions=tuple(each.text for each in clauses) or ("any row",),
            counts={labels[code]: int(counts[code]) for code in order},
            counted=surrogate.counted,
            region=number,
            sql=(" AND ".join(each.sql for each in clauses) or "1 = 1") if is_plain else None,
            precision=right / tested if tested else None,
        )


def _classes_in_turn(labels: Array) -> Array:
    """Each class's first, then each one's second, or the largest would fill a summary."""
    turns, by_class = np.empty(len(labels), np.intp), np.argsort(labels, kind="stable")
    turns[by_class] = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    return np.argsort(turns, kind="stable")
