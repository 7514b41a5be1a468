"""Choosing and fitting each column's encoder, so that no cover learns a row's label from it."""

import functools

import attrs
import numpy as np

from covering_core.data.dataset import Dataset
from covering_core.data.rare_values import FEW_VALUES, spare_holders, with_rare_values_pooled
from covering_core.data.schema import CATEGORY, DATE, LEFT_OUT, NUMBER, PACKED, TEXT, Column, Schema
from covering_core.data.table import Table
from covering_core.encoding import encoding_kernels as kernels
from covering_core.encoding.anomalies import find_anomalies
from covering_core.encoding.features import Feature, ask
from covering_core.encoding.scaling import fits_float32, offset_and_scale, summarise
from covering_core.encoding.table_encoder import TableEncoder, cells_of, infinity_in
from covering_core.interfaces.encoder import Encoder, Identity, Names, TrainingColumn
from covering_core.parts.contracts import require_declared
from covering_core.parts.registry import resolve
from covering_core.support.arrays import Array, Floats, even_sample
from covering_core.support.errors import InputError
from covering_core.support.threads import row_blocks, run_each

_FEW_CATEGORIES = "few categories"
DEFAULT_ENCODERS = {
    NUMBER: "number",
    DATE: "date",
    _FEW_CATEGORIES: "one-hot",
    CATEGORY: "target",
    TEXT: "words",
    PACKED: "sparse",
}
_SUMMARY_ROWS, _FOLDS = 8192, 8


def fit_encoder(
    rows: Dataset,
    scaling: str,
    threads: int = 1,
    *,
    exact: bool = False,
    one_to_one: bool = False,
    coverage: float | None = None,
) -> TableEncoder:
    """Learn to encode some rows. Its schema may have fewer texts and categories than theirs.

    The two flags are those of a ``TrainingColumn``. ``coverage`` is what the cover promises.
    """
    by_name = functools.cache(resolve)

    def fit(rows: Dataset, at: int, fill: float, has_gaps: bool) -> tuple[Feature, Array]:
        column = rows.table.schema.features[at]
        encoder = column.encoder or by_name(
            Encoder, DEFAULT_ENCODERS[_case_of(column, rows.table.schema)]
        )
        given = _training_column(rows, at, encoder, fill, has_gaps)[1]
        given = attrs.evolve(given, exact=exact, one_to_one=one_to_one)
        encoding = ask(encoder, given.names, encoder.fit, given)
        require_declared(encoder, "fit", encoding, encoder.state_class())
        flags_gaps = bool(has_gaps) and column.kind != CATEGORY
        return Feature(given.names, encoder, encoding, flags_gaps), given.cells

    texts = {
        column.name: fit(rows, at, 0, bool(np.isnan(rows.table.values[:, at]).any()))
        for at, column in enumerate(rows.table.schema.features)
        if column.kind == TEXT
    }
    idle = {name for name, (feature, _) in texts.items() if not feature.encoding.tells_anything}
    table = with_rare_values_pooled(_without(rows.table, idle), rows.design, keep_rare=exact)
    rows, columns = attrs.evolve(rows, table=table), table.schema.features
    low, high, gaps = _survey(table, threads)
    sample = np.array(table.values[rows.design.sample(_SUMMARY_ROWS)], np.float64)
    sample[0] = np.where(np.isnan(sample).all(axis=0), low, sample[0])
    summary = summarise(sample)
    fill, own_units = summary.median, np.transpose(offset_and_scale(scaling, summary, low, high))
    single = fits_float32(summary) & [c.kind == NUMBER and not exact for c in columns]
    features, units, entries = [], [], {}
    for at, column in enumerate(columns):
        if column.kind not in (NUMBER, DATE):
            high[at] = min(high[at], column.greatest)
            low[at], fill[at] = min(low[at], high[at]), _commonest(rows, at)
        feature, cells = texts.get(column.name) or fit(rows, at, fill[at], gaps[at])
        features.append(feature)
        if type(feature.encoding) is Identity:
            units += [own_units[at], (0.0, 1.0)][: 1 + feature.flags_gaps]
        else:
            units += _units(feature, cells, scaling)
        if column.kind == CATEGORY:
            entries[at] = cells
    offset, scale = np.array(units, np.float64).T.copy()
    return TableEncoder(
        schema=table.schema,
        features=tuple(features),
        fill=fill,
        low=low,
        high=high,
        single=single,
        **find_anomalies(rows, entries, gaps, coverage)._asdict(),
        offset=offset,
        scale=scale,
    )


def cross_fit(encoder: TableEncoder, rows: Dataset, X: Floats, rng: np.random.Generator) -> None:
    """Replace what supervised encoders gave their training rows by what the other folds give."""
    folds = functools.cache(lambda: rows.design.folds(_FOLDS, rng))
    for at, feature in enumerate(encoder.features):
        if (part := feature.encoder).supervised:
            kept, given = _training_column(rows, at, part, encoder.fill[at], feature.flags_gaps)
            own_folds = functools.cache(functools.partial(lambda rows: folds()[rows], kept))
            found = ask(part, given.names, part.out_of_fold, given, feature.encoding, own_folds)
            encoder.put(X, at, kept, feature.checked(found, len(given.cells)))


def _without(table: Table, idle: set[str]) -> Table:
    """Less these texts, but for one that the user chose an encoder for, or that is all there is."""
    columns = tuple(
        Column(name=c.name, kind=LEFT_OUT, idle=True) if c.name in idle and not c.encoder else c
        for c in table.schema.columns
    )
    schema = attrs.evolve(table.schema, columns=columns)
    return table.recoded(schema) if idle and schema.features else table


def _case_of(column: Column, schema: Schema) -> str:
    if schema.width and column.name == PACKED:
        return PACKED
    return _FEW_CATEGORIES if 0 < len(column.categories) <= FEW_VALUES else column.kind


def _commonest(rows: Dataset, at: int) -> int:
    """What fills a gap among texts: the category of gaps, if there is one."""
    column = rows.table.schema.features[at]
    if column.has_gaps or not column.categories:
        return 0
    entries = cells_of(rows.table, slice(None), at, 0, False)[1]
    return int(np.bincount(entries, rows.design.weights)[: len(column.categories)].argmax())


def _training_column(
    rows: Dataset, at: int, encoder: Encoder, fill: float, has_gaps: bool
) -> tuple[Array | slice, TrainingColumn]:
    """The rows that an encoder learns from, and their cells. Among categories a gap is one."""
    column, cells, design = rows.table.schema.features[at], rows.table.values[:, at], rows.design
    kept: Array | slice = slice(None)
    if column.kind in (CATEGORY, TEXT) or (has_gaps and np.isnan(cells).all()):
        kept, cells = cells_of(rows.table, slice(None), at, fill, False)
    else:
        kept = ~np.isnan(cells) if has_gaps else kept
        cells = np.asarray(cells[kept], np.float64)
    if not len(cells):
        raise InputError(f"column {column.name!r} is empty in the rows to fit on")
    if encoder.supervised and not isinstance(kept, slice):
        design = design.take(kept)
    return kept, TrainingColumn(
        names=Names(column.name, column.categories, rows.labels),
        cells=cells,
        design=design if encoder.supervised else None,
        spare_holders=lambda: spare_holders(cells, column, design),
    )


def _units(feature: Feature, cells: Array, scaling: str) -> list[tuple[float, float]]:
    """Each output's offset and scale: by its span, or else as a number's would be."""
    spans = [output.span for output in feature.outputs]
    if None in spans:
        values = feature.encode(cells).astype(np.float64)
        summary = summarise(values[even_sample(len(values), _SUMMARY_ROWS)])
        offset, scale = offset_and_scale(scaling, summary, values.min(axis=0), values.max(axis=0))
    return [
        (span[0], max(span[1] - span[0], 0) or 1.0) if span else (offset[at], scale[at])
        for at, span in enumerate(spans)
    ]


def _survey(table: Table, threads: int) -> tuple[Floats, Floats, Array]:
    """Each feature's least and greatest value, and its number of gaps."""
    width = table.values.shape[1]

    def survey_block(rows: slice) -> tuple[Floats, Floats, Array]:
        found = np.full(width, np.inf), np.full(width, -np.inf), np.zeros(width, np.int64)
        kernels.survey(np.require(table.values[rows], np.float64, ("C", "A", "W")), *found)
        return found

    blocks = run_each(survey_block, row_blocks(len(table), width), threads)
    lows, highs, gaps = zip(*blocks, strict=True)
    low, high = np.min(lows, axis=0), np.max(highs, axis=0)
    if np.isneginf(low).any() or np.isposinf(high).any():
        raise infinity_in(table)
    empty = low > high
    low[empty] = high[empty] = 0.0
    return low, high, np.sum(gaps, axis=0)
