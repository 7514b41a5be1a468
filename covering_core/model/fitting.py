"""From a table and a recipe to a model."""

import threading

import attrs
import numpy as np

from covering_core.data.encoding import Encoder
from covering_core.data.labels import Target
from covering_core.data.table import Table
from covering_core.interfaces.cover import Cover
from covering_core.interfaces.part import Part, State
from covering_core.interfaces.splitter import Splitter, View
from covering_core.interfaces.training import Context, TrainingData
from covering_core.model.committee import Committee, Member
from covering_core.model.fitted import Model, Origin
from covering_core.parts.contracts import broken, call, checked
from covering_core.parts.recipe import Recipe
from covering_core.support.arrays import Array
from covering_core.support.errors import InputError
from covering_core.support.limits import MAX_ROWS, refuse_past, require_memory
from covering_core.support.threads import Progress


def fit_model(
    table: Table,
    target: Target,
    recipe: Recipe,
    seed: int = 0,
    threads: int = 1,
    progress: Progress = lambda done: None,
) -> Model:
    """Fit a model. The same seed gives the same one at any number of threads."""
    if len(table) != len(target.codes):
        raise InputError(f"X has {len(table):,} rows, but y has {len(target.codes):,} labels")
    if 0 in table.values.shape:
        raise InputError(f"there are no {'columns' if len(table) else 'rows'} to fit on")
    refuse_past(len(table), MAX_ROWS, "rows", "fit on a sample, or with Dask")
    encoder = Encoder.fit(table, recipe.scaling, threads)
    data = training_data(encoder, table, target, threads)
    members = grow_members(recipe, data, Context(np.random.default_rng(seed), threads, progress))
    return Model(
        recipe,
        encoder,
        target.classes,
        Committee(recipe.cover, members, recipe.quorum, data.n_classes, (len(members),)),
        fit_strategy(recipe, data, members),
        Origin(target.name, np.bincount(data.y, minlength=data.n_classes), seed),
    )


def training_data(encoder: Encoder, table: Table, target: Target, threads: int) -> TrainingData:
    """Encode a table for the parts, if there is room for it and for their working copies."""
    widest = encoder.names[int(np.argmax(np.diff(encoder.starts)))]
    require_memory(
        len(table) * (16 * encoder.width + 32),
        f"fitting {len(table):,} rows of {encoder.width:,} encoded columns",
        f"leave out text columns with many values (the widest is {widest!r}), or use fewer rows"
        if encoder.width > 2 * len(encoder.names)
        else "use fewer rows or columns, or fit with Dask",
    )
    X = encoder.encode_all(table, threads).X
    is_category = encoder.is_text[encoder.sources]
    return TrainingData(X, target.codes, len(target.classes), encoder.sources, is_category)


def grow_members(recipe: Recipe, data: TrainingData, context: Context) -> tuple[Member, ...]:
    """Grow a tree on each view."""
    views = _views(recipe.splitter, data, context) if recipe.splitter else [View()]
    generators = context.rng.spawn(len(views))
    done, stopped = np.zeros(len(views)), threading.Event()

    def grow(number: int) -> Member:
        def progress(share: float) -> None:
            if stopped.is_set():
                raise KeyboardInterrupt
            done[number] = share
            context.progress(float(done.mean()))

        own = Context(generators[number], max(1, context.threads // len(views)), progress)
        try:
            member = _grow_member(recipe.cover, data, views[number], own)
        except KeyboardInterrupt:
            stopped.set()
            raise
        progress(1.0)
        return member

    return tuple(context.map(grow, range(len(views))))


def fit_strategy(recipe: Recipe, data: TrainingData, members: tuple[Member, ...]) -> State | None:
    """Fit the rejection strategy."""
    strategy = recipe.rejection
    state = call(strategy, strategy.fit, data, members)
    _require_declared(strategy, "fit", state, strategy.state_class() or type(None))
    return state


def _views(splitter: Splitter, data: TrainingData, context: Context) -> list[View]:
    def split() -> list[View]:
        return list(splitter.split(data, context))

    views = call(splitter, split)
    if not views or not all(isinstance(view, View) for view in views):
        raise broken(splitter, "split must yield at least one View, and nothing else")
    if not 0 <= splitter.quorum <= 1:
        raise broken(splitter, f"its quorum must be from 0 to 1, got {splitter.quorum}")

    def numbers(what: str, given: Array | None, count: int) -> Array | None:
        if given is None:
            return None
        values = np.asarray(given)
        return checked(splitter, f"a view's {what}", values, "iu", (values.size or 1,), (0, count))

    n_inputs = data.n_inputs
    return [
        View(numbers("rows", view.rows, len(data.X)), numbers("columns", view.columns, n_inputs))
        for view in views
    ]


def _grow_member(cover: Cover, data: TrainingData, view: View, context: Context) -> Member:
    columns = np.arange(data.X.shape[1], dtype=np.int32)
    if view.columns is not None:
        columns = columns[np.isin(data.sources, view.columns)]
        data = attrs.evolve(
            data,
            X=data.X.take(columns, axis=1),
            sources=data.sources[columns],
            is_category=data.is_category[columns],
        )
    if view.rows is not None:
        data = attrs.evolve(data, X=data.X.take(view.rows, axis=0), y=data.y[view.rows])
    tree = call(cover, cover.grow, data, context)
    _require_declared(cover, "grow", tree, cover.state_class())
    return Member(tree, columns)


def _require_declared(part: Part, method: str, state: object, declared: type) -> None:
    if type(state) is not declared:
        raise broken(
            part,
            f"{method} must return the class that state_class names, {declared.__name__}, "
            f"got {type(state).__name__}",
        )
