"""A fitted model in public terms: all that decides a row."""

import copy
from typing import Any

import attrs
import numpy as np

from covering_core.data.cells import ArrayCells
from covering_core.data.reading import Conventions, TableReader
from covering_core.data.schema import CATEGORY, Column, Schema
from covering_core.encoding.table_encoder import TableEncoder
from covering_core.interfaces.cover import Cover
from covering_core.interfaces.encoder import Encoder, Encoding, Output
from covering_core.interfaces.part import State
from covering_core.interfaces.rejection import RejectionStrategy
from covering_core.interfaces.voter import Member
from covering_core.model.committee import Committee
from covering_core.model.fitted import Model
from covering_core.support.arrays import Bools, Floats
from covering_core.support.errors import OptionError


@attrs.frozen(eq=False, kw_only=True)
class FeatureDescription:
    """How one column becomes encoded columns."""

    name: str
    kind: str
    unit: str
    direction: int
    categories: tuple[str, ...]
    gap_texts: tuple[str, ...]
    fill: float
    float32: bool
    encoder: Encoder
    encoding: Encoding
    outputs: tuple[Output, ...]
    flags_gaps: bool
    offset: Floats
    scale: Floats
    table: Floats | None
    uncovered_values: Bools
    uncovered_gap: bool

    def spellings(self) -> dict[str, float]:
        """The usual ways to write each category and a gap, with the position or NaN for each."""
        column = Column(name=self.name, kind=CATEGORY, categories=self.categories)
        schema = Schema(columns=(column,), category_gaps=self.gap_texts)
        texts = [
            spelled
            for text in (*self.categories, *self.gap_texts, "NaN")
            for spelled in (text, text.lower(), text.upper(), text.title(), text.capitalize())
        ]
        texts += [f"{text}.0" for text in self.categories if text.isdecimal()]
        cells = ArrayCells(np.array(texts, object))
        places = TableReader(schema, Conventions()).categories(cells, column)[0].tolist()
        pairs = zip(texts, places, strict=True)
        return {text: at for text, at in pairs if not at >= len(self.categories)}


@attrs.frozen(eq=False, kw_only=True)
class ModelDescription:
    """docs/plugin-reference.md gives each field, and the steps from a row to its decision."""

    features: tuple[FeatureDescription, ...]
    uncovered_blank: bool
    classes: tuple[Any, ...]
    prior: Floats
    class_weights: Floats | None
    cover: Cover
    partitions: tuple[tuple[Member, ...], ...]
    judging: int
    quorum: float
    rejection: RejectionStrategy
    rejection_state: State | None


def describe_model(model: Model) -> ModelDescription:
    """It is a copy, so nothing that is done to it changes the model."""
    encoder, committee, members = model.encoder, model.committee, iter(model.committee.members)
    if type(committee) is not Committee:
        raise OptionError("this model's views vote in a way that has no description; fit it anew")
    description = ModelDescription(
        features=tuple(describe_feature(encoder, at) for at in range(len(encoder.features))),
        uncovered_blank=encoder.anomalous_blank,
        classes=tuple(model.classes.tolist()),
        prior=model.origin.prior,
        class_weights=model.class_weights.weights if model.class_weights else None,
        cover=model.recipe.cover,
        partitions=tuple(tuple(next(members) for _ in range(n)) for n in committee.partitions),
        judging=committee.judging,
        quorum=committee.quorum,
        rejection=model.recipe.rejection,
        rejection_state=model.rejection_state,
    )
    return copy.deepcopy(description)


def describe_feature(encoder: TableEncoder, at: int) -> FeatureDescription:
    feature, column = encoder.features[at], encoder.schema.features[at]
    own, is_tabled = slice(*encoder.starts[at : at + 2]), column.kind == CATEGORY
    return FeatureDescription(
        name=column.name,
        kind=column.kind,
        unit=column.unit,
        direction=column.direction,
        categories=column.categories,
        gap_texts=encoder.schema.category_gaps,
        fill=float(encoder.fill[at]),
        float32=bool(encoder.single[at]),
        encoder=feature.encoder,
        encoding=feature.encoding,
        outputs=feature.outputs,
        flags_gaps=feature.flags_gaps,
        offset=encoder.offset[own],
        scale=encoder.scale[own],
        table=encoder.scaled(feature.by_entry, encoder.columns_of(at)) if is_tabled else None,
        uncovered_values=encoder.anomalous_entries(at),
        uncovered_gap=bool(encoder.anomalous_gaps[at]),
    )
