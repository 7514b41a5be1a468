"""Finding a model's features among a file's columns."""

from collections.abc import Collection

import attrs

from covering_core.data.frames import are_positions
from covering_core.data.schema import Schema
from covering_core.data.texts import find_columns
from covering_core.files.source import ReadOptions, Source
from covering_core.support.arrays import Array
from covering_core.support.errors import InputError
from covering_core.support.messages import Setting, notice


@attrs.frozen(eq=False, kw_only=True)
class Expected:
    """What a model knows of the table that it was fitted on."""

    schema: Schema
    classes: Array
    target: str | None
    file_columns: tuple[str, ...]


def expecting(options: ReadOptions, expected: Expected) -> ReadOptions:
    """Read options that know the model's columns."""
    return attrs.evolve(options, schema=expected.schema)


def feature_columns(
    source: Source, expected: Expected, others: Collection[str | None]
) -> list[str]:
    """The source's column for each of the model's features.

    Where either has no names, the width must tell that the file is laid out as the training file,
    or, less ``others``, as the features, as the training file less its target, or as the schema.
    """
    schema, features = expected.schema, expected.schema.names
    inputs = [column.name for column in schema.columns]
    has_names = schema.named and not are_positions(inputs)
    if source.named and (has_names or set(features) <= set(source.names)):
        return [source.names[at] for at in find_columns(features, source.names)]
    rest = [name for name in source.names if name not in others]
    for present, layout in (
        (source.names, expected.file_columns),
        (rest, features),
        (rest, [name for name in expected.file_columns if name != expected.target]),
        (rest, inputs),
    ):
        if len(present) == len(layout):
            if source.named or has_names:
                lacking = "there is no header" if has_names else "the model's columns have no names"
                notice(f"Matched columns by position, because {lacking}.")
            by_name = dict(zip(layout, present, strict=True))
            return [by_name[name] for name in features]
    raise InputError(
        f"the data has {len(rest)} columns and the model {len(features)}, and there are no names "
        "to match them by; add a header, or name the extra columns in ",
        Setting("ignore"),
    )
