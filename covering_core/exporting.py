"""Writing a model for another runtime, once the result decides made-up rows as it does."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from covering_core.data.schema import CATEGORY
from covering_core.data.table import Table
from covering_core.interfaces.exporter import Exporter
from covering_core.model.description import describe_model
from covering_core.model.fitted import STATUSES, Model
from covering_core.parts.contracts import call
from covering_core.parts.registry import registry
from covering_core.support.arrays import Array, Bools
from covering_core.support.atomic import replacing
from covering_core.support.errors import ExportError, PluginError
from covering_core.support.messages import listing

CHECKED_ROWS, _TOLERANCE, _ON_A_BORDER = 1000, 1e-4, 0.01
"""So many rows may differ, as a runtime that rounds otherwise puts some across a border."""


def export_model(model: Model, path: Path) -> int:
    """Returns how many of the made-up rows the file decided exactly as the model does."""
    content, n_agreeing = checked_export(model, exporter_for(path))
    with replacing(path) as stream:
        stream.write(content)
    return n_agreeing


def exporter_for(path: Path) -> Exporter:
    parts = [entry.part for entry in registry().entries]
    by_suffix = {part.suffix: part for part in parts if issubclass(part, Exporter)}
    if path.suffix.lower() not in by_suffix:
        raise ExportError(f"no exporter writes {path.name}; end it in {listing(sorted(by_suffix))}")
    return by_suffix[path.suffix.lower()]()


def checked_export(model: Model, exporter: Exporter) -> tuple[bytes, int]:
    content, table = call(exporter, exporter.write, describe_model(model)), _made_up_rows(model)
    agrees = agreement(model, table, call(exporter, exporter.run, content, columns_of(table)))
    if agrees.mean() < 1 - _ON_A_BORDER:
        raise PluginError(
            f"the exported file decides {(~agrees).sum():,} of {len(table):,} made-up rows "
            "otherwise than the model, so it was not written. Fit the model anew; if it is refused "
            "again, a part's translation is wrong"
        )
    return content, int(agrees.sum())


def agreement(model: Model, table: Table, found: Mapping[str, Array]) -> Bools:
    """The rows for which an exported file gave the model's label, status and probabilities."""
    verdicts = model.decide(table, probabilities=True)
    labels = np.array([*map(str, model.classes.tolist()), ""], object)[verdicts.codes]
    same = (found["prediction"] == labels) & (found["status"] == np.take(STATUSES, verdicts.status))
    close = np.abs(found["probabilities"] - verdicts.probabilities).max(axis=1) <= _TOLERANCE
    return np.asarray(same & close)


def columns_of(table: Table) -> dict[str, Array]:
    """A table as an exported file takes it."""
    columns = {}
    for at, (column, cells) in enumerate(zip(table.schema.features, table.values.T, strict=True)):
        columns[column.name] = np.ascontiguousarray(cells, np.float64)
        if column.kind == CATEGORY:
            texts = np.array([*column.categories, *table.unseen.get(at, ()), ""], object)
            columns[column.name] = texts[np.nan_to_num(cells, nan=-1).astype(np.intp)]
    return columns


def _made_up_rows(model: Model) -> Table:
    """Typical rows, with a cell or two from anywhere in or past its range, or missing, or new."""
    encoder, rng = model.encoder, np.random.default_rng(0)
    features, shape = encoder.schema.features, (CHECKED_ROWS, len(encoder.features))
    is_category = np.array([each.kind == CATEGORY for each in features])
    along = rng.random(shape)
    entries = np.floor(along * encoder.entries)
    typical = np.where(is_category, entries, encoder.low * (1 - along) + encoder.high * along)
    with np.errstate(over="ignore"):
        wide = np.nan_to_num(
            typical + (encoder.high / 2 - encoder.low / 2) * rng.normal(size=shape)
        )
    odd = np.where(rng.random(shape) < 0.3, np.nan, np.where(is_category, entries, wide))
    if model.surrogate and len(background := model.surrogate.background):
        typical = background[rng.integers(0, len(background), CHECKED_ROWS), : len(features)]
    values = np.where(rng.random(shape) < 1 / (len(features) + 1), odd, typical)
    values[(values == 0) & [each.has_gaps for each in features]] = np.nan  # as gaps are read
    unseen = {at: ["\x1f a value that is new"] for at in np.flatnonzero(is_category).tolist()}
    return Table(values, encoder.schema, unseen)
