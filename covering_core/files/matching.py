"""Reading a file by a model's schema, with no guessing of types."""

from collections.abc import Collection

import attrs
import numpy as np

from covering_core.data.encoding import Encoder
from covering_core.data.table import Table, find_columns
from covering_core.files.cells import categories_in, numbers_in
from covering_core.files.source import Batch, ReadOptions, Source
from covering_core.support.arrays import Array
from covering_core.support.errors import InputError
from covering_core.support.messages import Setting, notice


@attrs.frozen(eq=False, kw_only=True)
class Expected:
    """What a model knows of the table that it was fitted on."""

    encoder: Encoder
    classes: Array
    target: str | None
    file_columns: tuple[str, ...]


def expecting(options: ReadOptions, model: Expected) -> ReadOptions:
    """Read options that know the model's column names."""
    return attrs.evolve(options, expected=(*options.expected, *model.encoder.names))


def feature_columns(source: Source, model: Expected, others: Collection[str | None]) -> list[str]:
    """The source's column for each of the model's features.

    Where either has no names, the width must tell that the file is laid out as the features
    alone (less ``others``), as the training file, or as that less its target.
    """
    features = model.encoder.names
    if source.named and (model.encoder.named or set(features) <= set(source.names)):
        return [source.names[at] for at in find_columns(features, source.names)]
    rest = [name for name in source.names if name not in others]
    less_target = [name for name in model.file_columns if name != model.target]
    for present, layout in (
        (source.names, model.file_columns),
        (rest, features),
        (rest, less_target),
    ):
        if len(present) == len(layout):
            if source.named or model.encoder.named:
                lacking = (
                    "the model's columns have no names" if source.named else "there is no header"
                )
                notice(f"Matched columns by position, because {lacking}.")
            by_name = dict(zip(layout, present, strict=True))
            return [by_name[name] for name in features]
    raise InputError(
        f"the data has {len(rest)} columns and the model {len(features)}, and there are no names "
        "to match them by; add a header, or name the extra columns in ",
        Setting("ignore"),
    )


def table_for(encoder: Encoder, source: Source, batch: Batch, columns: list[str]) -> Table:
    """A batch's features, each read as the kind that it was in training."""
    values, categories = np.empty((len(batch.places), len(columns)), order="F"), {}
    for at, (name, known) in enumerate(zip(columns, encoder.categories, strict=True)):
        if known:
            values[:, at], categories[at] = categories_in(batch.cells[name], known)
        else:
            cure = "the model was fitted on numbers here, so mend or empty the cell"
            values[:, at] = numbers_in(source, batch, name, cure)
    return Table(values, encoder.names, dict(categories))
