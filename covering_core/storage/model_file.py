"""What a model file says, and the checks that make it safe to use."""

from pathlib import Path
from typing import Any

import attrs
import numpy as np

from covering_core.data.encoding import Encoder
from covering_core.data.labels import StoredClasses
from covering_core.interfaces.part import Part, State
from covering_core.model.committee import Committee, Member
from covering_core.model.fitted import Model, Origin
from covering_core.parts.options import build_part, spec_of
from covering_core.parts.recipe import Recipe
from covering_core.parts.registry import registry
from covering_core.storage import container, fields
from covering_core.support.arrays import Array, Ints, require, within
from covering_core.support.errors import ModelFileError, OptionError, PluginError


@attrs.frozen
class _StoredPart:
    spec: str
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
class _StoredModel:
    cover: _StoredPart
    splitter: _StoredPart | None
    rejection: _StoredPart
    scaling: str
    schema: Encoder
    classes: StoredClasses
    origin: Origin
    quorum: float
    partitions: tuple[int, ...]
    reach: float | None
    members: tuple[_StoredMember, ...]
    rejection_state: _StoredState | None


def save_model(model: Model, path: Path) -> None:
    """Write a model, leaving any earlier file whole if that fails."""
    recipe, state = model.recipe, model.rejection_state
    arrays: dict[str, Array] = {}
    try:
        stored = _StoredModel(
            _store_part(recipe.cover),
            _store_part(recipe.splitter) if recipe.splitter else None,
            _store_part(recipe.rejection),
            recipe.scaling,
            model.encoder,
            StoredClasses.of(model.classes),
            model.origin,
            model.committee.quorum,
            model.committee.partitions,
            model.committee.reach,
            tuple(
                _StoredMember(member.columns, _StoredState(member.tree.state_version, member.tree))
                for member in model.committee.members
            ),
            None if state is None else _StoredState(state.state_version, state),
        )
        content = fields.flatten(stored, "model", arrays)
        # A file that could not be opened again must not replace one that can.
        _restore(content, arrays)
    except ValueError as error:
        raise ModelFileError(f"the model cannot be saved: {error}") from error
    container.write(path, content, arrays)


def load_model(path: Path) -> Model:
    """Read a model. No code is run or imported on the file's word."""
    content, arrays = container.read(path)
    try:
        return _restore(content, arrays)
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
    return _StoredPart(spec_of(part), entry.distribution, entry.version)


def _restore_part(kind: str, stored: _StoredPart) -> Any:
    name, _, options = stored.spec.partition(":")
    try:
        return build_part(registry().find(kind, name).part, options)
    except OptionError as error:
        raise ModelFileError(
            f"it needs the {kind} {name!r} from {stored.distribution} {stored.version}; install "
            f"or register that plugin ({error})"
        ) from error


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


def _restore(content: Any, arrays: dict[str, Array]) -> Model:
    stored: _StoredModel = fields.build(
        _StoredModel, fields.attach_arrays(content, arrays), "model"
    )
    recipe = Recipe.of(
        _restore_part("cover", stored.cover),
        _restore_part("splitter", stored.splitter) if stored.splitter else None,
        _restore_part("rejection", stored.rejection),
        stored.scaling,
    )
    encoder, classes = stored.schema, stored.classes.to_array()
    encoder.validate()
    stored.origin.validate(len(classes))
    require(stored.members and 0 <= stored.quorum <= 1, "a view, and a quorum from 0 to 1")
    require(sum(stored.partitions) == len(stored.members), "a partition for each view")
    require(min(stored.partitions) > 0 and (stored.reach or 0) >= 0, "views in each partition")
    members = []
    for member in stored.members:
        columns = member.columns
        require(columns.ndim == 1 and columns.size, "columns in every view")
        require(within(columns, 0, encoder.width) and (np.diff(columns) > 0).all(), "known columns")
        tree = _restore_state(recipe.cover, member.tree, len(columns), len(classes))
        members.append(Member(tree, columns))
    state = stored.rejection_state
    require((state is None) == (recipe.rejection.state_class() is None), "the strategy's state")
    return Model(
        recipe,
        encoder,
        classes,
        Committee(
            recipe.cover,
            tuple(members),
            stored.quorum,
            len(classes),
            stored.partitions,
            stored.reach,
        ),
        _restore_state(recipe.rejection, state, encoder.width, len(classes)) if state else None,
        stored.origin,
    )
