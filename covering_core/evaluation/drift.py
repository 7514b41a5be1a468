"""Whether new rows are like the training rows, and which columns are not. It needs no labels."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import attrs
import numpy as np

from covering_core.data.profile import Profile
from covering_core.data.schema import CATEGORY, NUMBER, Column
from covering_core.data.table import Table
from covering_core.encoding.table_encoder import TableEncoder
from covering_core.evaluation.answer_drift import OutputDrift, output_drift
from covering_core.evaluation.shifts import chance_of, chance_of_peak, widest_gap
from covering_core.evaluation.word_drift import WordCounts
from covering_core.explaining.words import words_in
from covering_core.interfaces.capabilities import HasWords
from covering_core.model.expectations import Answers
from covering_core.model.fitted import Model, Verdicts
from covering_core.support.arrays import Array, Floats, even_sample
from covering_core.support.errors import InputError, OptionError
from covering_core.support.messages import Message, Setting, listing, rounded

_FALSE_ALARMS = 0.03
"""The most that the chance may be of naming any column, when none has moved."""
_MOVED_ON = 0.2
"""The share of a column's cells that must lie beyond all of training's, for that to be said."""
_WORD_ROWS = 20_000
_KEPT_TEXTS = 1000
"""Of each text column's commonest values, so that a long stream of new ones takes no more room."""


@attrs.frozen
class ColumnDrift:
    """One column of the new rows, against training."""

    name: str
    shifted: bool
    """Whether it differs by more than chance."""
    size: float
    """The greatest difference in the share of rows that are in some range, or have some values."""
    note: str
    """That difference in words, in the column's own units."""
    moved_on: bool = False
    """Whether it shifted to values beyond all of training's, as a counter does."""


@attrs.frozen(kw_only=True)
class Drift:
    """Print it, or call ``to_json``."""

    rows: int
    coverage: float
    expected_coverage: float | None
    columns: tuple[ColumnDrift, ...]
    """Most shifted first. Columns that may drift are left out."""
    outputs: tuple[OutputDrift, ...] = ()
    """Coverage, answers and confidence; none if the model has no held-out votes."""

    @property
    def shifted(self) -> bool:
        """Whether anything moved by more than chance."""
        return any(each.shifted for each in self.columns) or any(o.shifted for o in self.outputs)

    @property
    def message(self) -> Message:
        """The text, with any settings that it names."""
        moved = [f"  {each.name} {each.note}." for each in self.columns if each.shifted]
        count = f"{len(moved):,} of {len(self.columns):,} columns"
        heading = f"{count} moved:" if moved else "No column moved by more than chance."
        covered = round(self.coverage * self.rows)
        lines = [coverage_line(covered, self.rows, self.expected_coverage), heading, *moved]
        changed = [f"The {each.name} {each.note}." for each in self.outputs if each.shifted]
        lines += changed or ["The answers and their confidence are as expected."] * (
            len(self.outputs) > 1
        )
        names = [each.name for each in self.columns if each.moved_on]
        cure = (
            f"\nBeyond all that training had: {listing(names, 8)}. If that is only time passing, "
            "fit with ",
            Setting("time"),
            ", or name such columns in ",
            Setting("may_drift"),
            ".",
        )
        return Message(("\n".join(lines), *cure * bool(names)))

    def __str__(self) -> str:
        return str(self.message)

    def to_json(self) -> dict[str, Any]:
        found = attrs.asdict(self)
        return (
            found
            | {key: list(found[key]) for key in ("columns", "outputs")}
            | {"shifted": self.shifted}
        )


def coverage_line(covered: int, rows: int, expected: float | None) -> str:
    """How many rows were covered, against how many should have been."""
    line = f"Covered {covered:,} of {rows:,} rows" + (f" ({covered / rows:.1%})" if rows else "")
    if expected is None or not rows:
        return f"{line}."
    return f"{line}; expected about {expected * rows:,.0f} ({expected:.0%})."


def measure_drift(model: Model, tables: Iterable[Table], threads: int = 1) -> Drift:
    """Compare rows with the model's training rows, holding one table of them at a time."""
    decided = ((table, model.decide(table, threads, probabilities=True)) for table in tables)
    return drift_of(model, decided)


def drift_of(model: Model, decided: Iterable[tuple[Table, Verdicts]]) -> Drift:
    """The same, of tables that have been decided with their probabilities."""
    known, features = model.expectations.profile, model.encoder.wide_schema.features
    if known is None:
        raise OptionError("this model was saved with no profile of its columns; fit it anew")
    own = range(len(model.encoder.names))
    # Training's scores were made out of fold, and so are a little weaker than any new row's.
    shown = sorted({*own, *(at for f in own for at in model.encoder.shown(f, with_scores=False))})
    watched = [at for at in shown if not features[at].may_drift]
    words = {at: WordCounts() for at in watched if at in model.encoder.derived}
    new, said = Profile.empty(known.edges, known.single), list[Answers]()
    beyond, texts = np.zeros((2, len(features))), {at: Counter[str]() for at in watched}
    for table, verdicts in decided:
        said = [sum(said, Answers.of(verdicts.codes, verdicts.covered, verdicts.probabilities))]
        new = new.adding((wide := model.encoder.widened(table)).values)
        for at, counts in words.items():
            counts.add(words_in(model, table.take(even_sample(len(table), _WORD_ROWS)), at) or [])
        beyond[:, : table.values.shape[1]] += _beyond(table, model.encoder)
        for at in watched:
            if features[at].kind == CATEGORY:
                texts[at] = _with_texts(texts[at], wide, at, known.edges[at])
    if not new.rows:
        raise InputError("there are no rows to compare with training")
    columns = [
        _compare(
            features[at], at, (known, new), texts[at], len(watched), at < len(model.encoder.names)
        )
        for at in watched
    ]
    for at, counts in words.items():
        encoding, place = model.encoder.features[at].encoding, watched.index(at)
        if isinstance(encoding, HasWords) and (
            risen := counts.risen(encoding, _FALSE_ALARMS / len(watched))
        ):
            columns[place] = ColumnDrift(features[at].name, True, *risen)
    moved_on = beyond.max(axis=0) > _MOVED_ON * (new.rows - new.gaps)
    columns = [
        attrs.evolve(each, moved_on=each.shifted and bool(moved_on[at]))
        for at, each in zip(watched, columns, strict=True)
    ]
    expected = model.expectations.answers
    return Drift(
        rows=new.rows,
        coverage=int(said[0].counts.sum()) / new.rows,
        outputs=output_drift(expected, said[0], model.classes.tolist()) if expected else (),
        expected_coverage=model.expected_coverage,
        columns=tuple(sorted(columns, key=lambda each: (not each.shifted, -each.size))),
    )


def _beyond(table: Table, encoder: TableEncoder) -> Array:
    """For each feature, the rows under training's range, and those over it or with a new text."""
    margin = 1e-6 * np.maximum(np.abs(encoder.low), np.abs(encoder.high)) * encoder.single
    values = table.as_known()
    with np.errstate(over="ignore"):
        sides = np.array([values < encoder.low - margin, values > encoder.high + margin])
    return np.asarray(
        sides.sum(axis=1) * [c.kind in (NUMBER, CATEGORY) for c in table.schema.features]
    )


def _with_texts(texts: Counter[str], table: Table, at: int, edges: Floats) -> Counter[str]:
    """With the rows of each of a table's values that is no edge."""
    cells = table.values[:, at]
    codes, firsts, sizes = np.unique(cells, return_index=True, return_counts=True)
    others = np.flatnonzero(~np.isin(codes, edges) & ~np.isnan(codes))
    others = others[np.argsort(-sizes[others], kind="stable")[:_KEPT_TEXTS]]
    found = Counter({table.cell(firsts[each], at): int(sizes[each]) for each in others})
    return Counter(dict((texts + found).most_common(_KEPT_TEXTS)))


def _compare(
    column: Column,
    at: int,
    both: tuple[Profile, Profile],
    texts: Counter[str],
    n_columns: int,
    has_own_gaps: bool,
) -> ColumnDrift:
    """Time passes, so a date is watched only for its gaps. A text's outputs are not for those."""
    edges, counts = both[0].bins(at)[0], np.array([each.bins(at)[1] for each in both])
    if column.kind not in (NUMBER, CATEGORY):
        counts = counts.sum(axis=1, keepdims=True)
    elif column.kind == CATEGORY:
        counts = np.column_stack([counts[:, 1::2], counts[:, ::2].sum(axis=1)])
    gaps = np.array([each.gaps[at] * has_own_gaps for each in both])
    level, rows = _FALSE_ALARMS / n_columns, np.maximum([each.rows for each in both], 1)
    shifted = chance_of(counts, gaps, ordered=column.kind == NUMBER) < level
    words = (lambda value: column.time_text(round(value))) if column.is_time else rounded
    findings = [("is missing", gaps / rows)]
    if column.kind == CATEGORY:
        findings.append(_values_moved(column, edges, counts, both))
    elif column.kind == NUMBER and counts.any(axis=1).all():
        findings.append(_range_moved(edges, counts, words))
    what, (old, new) = max(findings, key=lambda finding: np.ptp(finding[1]))
    of = "its values" if column.kind == NUMBER and what != "is missing" and gaps.any() else "rows"
    note = f"{what} in {new:.1%} of {of}, against {old:.1%} in training"
    if column.kind == NUMBER and what != "is missing":
        before, after = np.array([each.sums[at] for each in both]) / counts.sum(axis=1)
        note += f"; its mean went from {words(before)} to {words(after)}"
    for text, size in texts.most_common(1):
        peaks = np.array([both[0].peaks[at], size])
        if chance_of_peak(peaks, rows) < level:
            most, share = peaks / rows
            if shifted and abs(new - old) >= share - most:
                note += f"; {text} alone has {share:.1%}"
            else:
                shifted, old, new = True, most, share
                note = f"is {text} in {new:.1%} of rows, against at most {old:.1%} in training"
    return ColumnDrift(column.name, bool(shifted), float(abs(new - old)), note)


def _values_moved(
    column: Column, edges: Floats, counts: Array, both: tuple[Profile, Profile]
) -> tuple[str, Floats]:
    """The few values that gained the most rows, or the one that lost more."""
    shares = counts / np.maximum([[each.rows] for each in both], 1)
    gains = shares[1] - shares[0]
    order = np.argsort(-gains, kind="stable")[:3]
    chosen = order[gains[order] >= gains.max() / 3] if gains.max() > 0 else order[:1]
    if -gains.min() > 1.01 * gains[chosen].sum():
        chosen = gains.argmin()[None]
    codes = np.append(edges, -1).astype(np.intp)[chosen].tolist()
    names = (column.categories[code] if code >= 0 else "a rare or new value" for code in codes)
    return f"is {' or '.join(names)}", shares[:, chosen].sum(axis=1)


def _range_moved(edges: Floats, counts: Array, words: Callable[[float], str]) -> tuple[str, Floats]:
    """Even bins lie between the edges, and odd ones are the edges themselves."""
    first, last = widest_gap(counts)
    shares = counts[:, first : last + 1].sum(axis=1) / counts.sum(axis=1)
    if first == last and first % 2:
        return f"is {words(edges[first // 2])}", shares
    bounds = []
    if first > 0:
        bounds.append(f"{'at least' if first % 2 else 'above'} {words(edges[(first - 1) // 2])}")
    if last < 2 * len(edges):
        bounds.append(f"{'at most' if last % 2 else 'below'} {words(edges[last // 2])}")
    return f"is {' and '.join(bounds) or 'filled'}", shares
