"""What a model file says, and the checks that make it safe to use."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from covering_core.data.labels import StoredClasses
from covering_core.encoding.features import Feature
from covering_core.encoding.table_encoder import TableEncoder
from covering_core.interfaces.cover import Cover
from covering_core.interfaces.encoder import Names
from covering_core.interfaces.part import Part, State
from covering_core.interfaces.voter import Member
from covering_core.model.class_weights import ClassWeights
from covering_core.model.committee import Committee
from covering_core.model.expectations import Expectations
from covering_core.model.fitted import Model, Origin
from covering_core.model.surrogate import Surrogate
from covering_core.parts.options import build_part, options_of
from covering_core.parts.recipe import Recipe
from covering_core.parts.registry import registry
from covering_core.storage import container, fields, format_1, migrations
from covering_core.support.arrays import Array, Ints, require, within
from covering_core.support.errors import ModelFileError, OptionError, PluginError


@attrs.frozen
class _StoredPart:
    name: str
    options: Any
    distribution: str
    version: str


@attrs.frozen
class _StoredState:
    version: int
    fields: Any


@attrs.frozen
class _StoredMember:
    columns: Ints
    tree: _StoredState


@attrs.frozen
class _StoredFeature:
    encoder: int
    """Its place in ``encoders``."""
    chosen: bool
    flags_gaps: bool
    state: _StoredState


@attrs.frozen
class _StoredModel:
    cover: _StoredPart
    splitter: _StoredPart | None
    rejection: _StoredPart
    scaling: str
    encoder: TableEncoder
    encoders: tuple[_StoredPart, ...]
    features: tuple[_StoredFeature, ...]
    classes: StoredClasses
    origin: Origin
    quorum: float
    partitions: tuple[int, ...]
    novelty_limit: float | None
    judging: int
    members: tuple[_StoredMember, ...]
    rejection_state: _StoredState | None
    class_weights: ClassWeights | None
    expectations: Expectations
    surrogate: Surrogate | None


def save_model(model: Model, path: Path) -> None:
    """Write a model, leaving any earlier file whole if that fails."""
    recipe, state = model.recipe, model.rejection_state
    arrays: dict[str, Array] = {}
    features = zip(model.encoder.features, model.encoder.schema.features, strict=True)
    encoders = list(dict.fromkeys(each.encoder for each in model.encoder.features))
    try:
        stored = _StoredModel(
            _store_part(recipe.cover),
            _store_part(recipe.splitter) if recipe.splitter else None,
            _store_part(recipe.rejection),
            recipe.scaling,
            model.encoder,
            tuple(map(_store_part, encoders)),
            tuple(
                _StoredFeature(
                    encoders.index(each.encoder),
                    column.encoder is not None,
                    each.flags_gaps,
                    _stored(each.encoding),
                )
                for each, column in features
            ),
            StoredClasses.of(model.classes),
            model.origin,
            model.committee.quorum,
            model.committee.partitions,
            getattr(model.committee, "novelty_limit", None),
            model.committee.judging,
            tuple(_StoredMember(m.columns, _stored(m.tree)) for m in model.committee.members),
            None if state is None else _stored(state),
            model.class_weights,
            model.expectations,
            model.surrogate,
        )
        content = fields.flatten(stored, "model", arrays)
        # A file that could not be opened again must not replace one that can.
        _restore(fields.attach_arrays(content, arrays))
    except ValueError as error:
        raise ModelFileError(f"the model cannot be saved: {error}") from error
    container.write(path, content, arrays)


def load_model(path: Path) -> Model:
    """Read a model. No code is run or imported on the file's word."""
    content, arrays, version = container.read(path)
    try:
        model = _restore(migrations.migrated(fields.attach_arrays(content, arrays), version))
        is_whole = model.surrogate or model.committee.lone_tree
        return model if is_whole else format_1.with_surrogate(model)
    except (ModelFileError, PluginError) as error:
        raise ModelFileError(f"cannot load {path}: {error}") from error
    except Exception as error:
        raise ModelFileError(f"{path} is inconsistent ({error}); restore or refit it") from error


def _store_part(part: Part) -> _StoredPart:
    try:
        entry = registry().find(part.kind, part.name)
    except OptionError:
        entry = None
    if entry is None or entry.part.__qualname__ != type(part).__qualname__:
        raise ValueError(
            f"{type(part).__name__} is not registered under the name {part.name!r}; "
            "give it a name of its own, and pass it to covering_core.register"
        )
    options = {  # a label keeps its type only as a value
        key: list(value.items()) if isinstance(value, Mapping) else value
        for key, value in options_of(part).items()
    }
    return _StoredPart(part.name, options, entry.distribution, entry.version)


def _stored(state: State) -> _StoredState:
    return _StoredState(state.state_version, state)


def _restore_part(kind: str, stored: _StoredPart) -> Any:
    try:
        part = registry().find(kind, stored.name).part
    except OptionError as error:
        raise ModelFileError(
            f"it needs the {kind} {stored.name!r} from {stored.distribution} {stored.version}; "
            f"install or register that plugin ({error})"
        ) from error
    options = stored.options.items()
    return build_part(part, {k: dict(v) if isinstance(v, list) else v for k, v in options})


def _restore_state(part: Any, stored: _StoredState, n_columns: int, n_classes: int) -> Any:
    cls: type[State] = part.state_class()
    values = stored.fields
    if stored.version > cls.state_version:
        raise ModelFileError(f"it was saved by a newer {part.name!r}; upgrade that plugin")
    if stored.version < cls.state_version:
        values = cls.migrate(values, stored.version)
    state = fields.build(cls, values, part.name)
    with np.errstate(all="ignore"):
        state.validate(n_columns, n_classes)
    return state


def _restore(content: Any) -> Model:
    stored: _StoredModel = fields.build(_StoredModel, content, "model")
    recipe = Recipe.of(
        _restore_part("cover", stored.cover),
        _restore_part("splitter", stored.splitter) if stored.splitter else None,
        _restore_part("rejection", stored.rejection),
        stored.scaling,
    )
    classes = stored.classes.to_array()
    encoder = _restore_encoder(stored, classes.tolist())
    stored.origin.validate(len(classes))
    committee = _restore_committee(stored, recipe.cover, len(classes))
    state = stored.rejection_state
    require((state is None) == (recipe.rejection.state_class() is None), "the strategy's state")
    learned = (
        _restore_state(recipe.rejection, state, encoder.width, len(classes)) if state else None
    )
    stored.expectations.validate(len(encoder.wide_schema.names), len(classes))
    if stored.surrogate:
        stored.surrogate.validate(encoder.wide_schema, len(classes))
    if weights := stored.class_weights:
        weights.validate(len(classes))
        recipe = attrs.evolve(recipe, class_weight=weights.as_given(classes))
    return Model(
        recipe,
        encoder,
        classes,
        committee,
        learned,
        stored.origin,
        weights,
        stored.expectations,
        stored.surrogate,
    )


def _restore_encoder(stored: _StoredModel, classes: list[Any]) -> TableEncoder:
    parts, schema = (
        [_restore_part("encoder", each) for each in stored.encoders],
        stored.encoder.schema,
    )
    schema.validate()
    columns, features = list(schema.columns), []
    for at, each in zip(schema.positions, stored.features, strict=True):
        column, part = columns[at], parts[each.encoder]
        require(part.reads == column.kind, "encoders of their columns' kinds")
        encoding = _restore_state(part, each.state, len(column.categories), len(classes))
        names = Names(column.name, column.categories, classes)
        features.append(Feature(names, part, encoding, each.flags_gaps))
        columns[at] = attrs.evolve(column, encoder=part) if each.chosen else column
    schema = attrs.evolve(schema, columns=tuple(columns))
    encoder = attrs.evolve(stored.encoder, schema=schema, features=tuple(features))
    encoder.validate()
    return encoder


def _restore_committee(stored: _StoredModel, cover: Cover, n_classes: int) -> Committee:
    require(stored.members and 0 <= stored.quorum <= 1, "a view, and a quorum from 0 to 1")
    require(sum(stored.partitions) == len(stored.members), "a partition for each view")
    require(min(stored.partitions) > 0, "views in each partition")
    require(0 < stored.judging <= len(stored.partitions), "some partitions that judge")
    require((stored.novelty_limit or 0) >= 0, "a limit of zero or more")
    members = []
    for member in stored.members:
        columns = member.columns
        require(columns.ndim == 1 and columns.size, "columns in every view")
        known = within(columns, 0, stored.encoder.width) and (np.diff(columns) > 0).all()
        require(known, "known columns")
        members.append(Member(_restore_state(cover, member.tree, len(columns), n_classes), columns))
    limit = {} if stored.novelty_limit is None else {"novelty_limit": stored.novelty_limit}
    committee: Any = format_1.LimitedCommittee if limit else Committee
    return committee(  # type: ignore[no-any-return]
        cover=cover,
        members=tuple(members),
        quorum=stored.quorum,
        n_classes=n_classes,
        partitions=stored.partitions,
        judging=stored.judging,
        **limit,
    )
