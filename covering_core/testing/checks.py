"""The checks. Each one's docstring is the contract that it enforces."""

import contextlib
import functools
import inspect
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from covering_core.data.dataset import Dataset
from covering_core.data.labels import Target
from covering_core.data.table import Table
from covering_core.evaluation.drift import measure_drift
from covering_core.explaining import explainer_of
from covering_core.exporting import checked_export
from covering_core.interfaces.capabilities import HasRegions
from covering_core.interfaces.encoder import Encoder
from covering_core.interfaces.exporter import Exporter
from covering_core.interfaces.part import Part
from covering_core.interfaces.rejection import Reviewer
from covering_core.interfaces.training import Context
from covering_core.interfaces.tree import CoverTree
from covering_core.interfaces.voter import Voter
from covering_core.model.fitted import Verdicts
from covering_core.model.fitting import assemble_model, fit_model
from covering_core.model.growing import encoder_for, grow_members, training_data
from covering_core.model.out_of_fold import HeldOut
from covering_core.parts.contracts import checked
from covering_core.parts.options import build_part, read_options
from covering_core.parts.registry import registry
from covering_core.storage.model_file import load_model, save_model
from covering_core.support.arrays import Bools, Floats
from covering_core.support.errors import ExportError
from covering_core.testing.examples import (
    DEGENERATE,
    decided,
    difference,
    example,
    fitted,
    known_by_name,
    new_rows,
    recipe_with,
    separable,
    with_column,
)


class ConformanceError(AssertionError):
    """A part broke its contract."""


@attrs.frozen
class Check:
    """One named check. Call it with an instance of a part."""

    _test: Callable[[Any], None]

    @property
    def name(self) -> str:
        return self._test.__name__

    @property
    def contract(self) -> str:
        return " ".join((inspect.getdoc(self._test) or "").split())

    def __str__(self) -> str:
        return self.name

    def __call__(self, part: Part) -> None:
        try:
            self._test(part)
        except Exception as error:
            how = (
                str(error) if type(error) is AssertionError else f"{type(error).__name__}: {error}"
            )
            raise ConformanceError(
                f"the {part.kind} {part.name!r} fails {self.name}\n"
                f"  contract: {self.contract}\n  broken:   {how}"
            ) from error


def checks_for(part: Part | type[Part]) -> list[Check]:
    """The checks that apply to a part of this kind."""
    if part.kind == "exporter":
        return [Check(exports_alike)]
    tests: list[Callable[[Any], None]] = [
        shapes_and_ranges,
        determinism,
        batch_independence,
        inputs_unchanged,
        save_and_load,
        degenerate_data,
        works_with_other_parts,
    ]
    if part.kind != "splitter":  # its views need no translation
        tests.append(exports_alike)
    if part.kind == "cover":
        tests += [
            learns_separable_data,
            counts_agree_with_training_rows,
            regions_agree_with_look_up,
        ]
    if part.kind == "encoder":
        tests.append(no_label_leaks)
    return [Check(test) for test in tests]


def _expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise AssertionError(otherwise)


def _tree_and_rows(cover: Part) -> tuple[Voter, Floats]:
    model = fitted(cover)
    return model.committee.members[0].tree, model.encoder.encode_all(new_rows(model)).X


def shapes_and_ranges(part: Part) -> None:
    """Every method returns the documented type and shape, with indices in range and weights and
    distances finite and not negative; any shortcut gives the same labels as the long way."""
    model = fitted(part)
    new, verdicts = new_rows(model), decided(model)
    labels = model.predict(new, np.append(np.arange(len(model.classes)), -1))
    _expect((labels == verdicts.codes).all(), "predict and decide gave different labels")
    _expect(np.allclose(model.probabilities(new), verdicts.probabilities), "probabilities differ")
    if part.kind == "cover":
        tree, X = _tree_and_rows(part)
        tree.validate(X.shape[1], len(model.classes))
        if isinstance(tree, CoverTree):
            (regions, distances), shape = tree.nearest(X), (len(X),)
            checked(part, "locate", tree.locate(X), "iu", shape, (-1, len(tree.counts)))
            checked(part, "nearest's regions", regions, "iu", shape, (0, len(tree.counts)))
            checked(part, "nearest's distances", distances, "f", shape, (0, np.inf))
    explainer = explainer_of(model)
    explainer.importances()
    explainer.rules(5).to_json()
    explainer.explain(new.take(slice(None, None, 10)))
    measure_drift(model, [new])


def determinism(part: Part) -> None:
    """The same seed gives the same model at any number of threads: all randomness comes from
    context.rng."""
    first = decided(fitted(part))
    for threads in (1, 3):
        field = difference(first, decided(fitted(part, threads=threads)))
        _expect(not field, f"a second fit, on {threads} thread(s), gave other {field}")


def batch_independence(part: Part) -> None:
    """A row's answer depends neither on the other rows of its batch nor on earlier calls."""
    model = fitted(part)
    whole = decided(model)
    for rows in (
        slice(None, None, -1),
        slice(0, 15),
        *(slice(at, at + 1) for at in range(0, 70, 6)),
    ):
        field = difference(Verdicts._make(each[rows] for each in whole), decided(model, rows))
        _expect(not field, f"rows got other {field} in another batch")


def inputs_unchanged(part: Part) -> None:
    """A part changes no array that it is given, because other parts share them."""
    (table, target, _), recipe = example(part), recipe_with(part)
    model = fit_model(table, target, recipe)
    _expect(np.array_equal(table.values, example(part)[0].values, True), "the cells were changed")
    context, block = Context(np.random.default_rng(0)), model.encoder.encode_all(new_rows(model))
    data = training_data(recipe, model.encoder, Dataset.of(table, target), context)
    given: dict[str, Any] = {
        "data.X": data.X,
        "data.y": data.y,
        "data.sources": data.sources,
        "the rows X": block.X,
    }
    before = {name: array.copy() for name, array in given.items()}
    held_out = HeldOut.of(block.X, model.committee.vote(*block), data.y[: len(block.X)])
    state = assemble_model(
        recipe=recipe,
        encoder=model.encoder,
        classes=model.classes,
        origin=model.origin,
        partitions=[grow_members(recipe, data, context).members],
        data=data,
        votes=held_out,
    ).rejection_state
    recipe.rejection.weigh(model.committee.uncovered(*block), state)
    if isinstance(recipe.rejection, Reviewer):
        recipe.rejection.review(held_out.rows, state)
    for name, array in given.items():
        _expect(np.array_equal(array, before[name]), f"{name} was changed")


def save_and_load(part: Part) -> None:
    """Options and fitted state are annotated attrs fields of arrays and plain values, so that a
    saved model gives the same answers."""
    _reload(part)


def _reload(part: Part, *others: Part) -> None:
    with known_by_name(part), tempfile.TemporaryDirectory() as folder:
        save_model(model := fitted(part, *others), Path(folder, "model"))
        field = difference(decided(model), decided(load_model(Path(folder, "model"))))
    _expect(not field, f"the loaded model gave other {field}")


def degenerate_data(part: Part) -> None:
    """One row, one class, one column, a constant column, identical rows with different labels and
    huge values all fit and decide."""
    for name, (rows, labels) in DEGENERATE.items():
        table = Table(np.array(rows, np.float64))
        table = Table(np.vstack([table.values, table.values / 2 + 9]))
        if isinstance(part, Encoder):
            codes = np.unique(table.values[:, 0], return_inverse=True)[1]
            table = with_column(table, part, codes)
        try:
            known, target = table.take(slice(len(rows))), Target.from_labels(np.array(labels))
            model = fit_model(known, target, recipe_with(part))
            model.decide(table.recoded(model.encoder.schema))
        except Exception as error:
            raise AssertionError(f"on {name}: {error}") from error


def works_with_other_parts(part: Part) -> None:
    """A part fits, decides, saves and loads with every installed part of the other kinds."""
    for other in (entry.part for entry in registry().entries):
        kinds = {part.kind, other.kind}  # a splitter never sees what an encoder made
        is_paired = len(kinds) > 1 and kinds != {"splitter", "encoder"} and "exporter" not in kinds
        if not (is_paired and _works_alone(other)):
            continue
        try:
            _reload(part, _quick(other))
        except Exception as error:
            raise AssertionError(f"with the {other.kind} {other.name!r}: {error}") from error


def exports_alike(part: Part) -> None:
    """An exported file decides as the model does, unless the model is refused by name."""
    is_exporter = isinstance(part, Exporter)
    model = fitted(*[part] * (not is_exporter))
    installed = (entry.part() for entry in registry().entries if entry.part.kind == "exporter")
    for exporter in [part] if is_exporter else installed:
        assert isinstance(exporter, Exporter)
        with contextlib.suppress(*[ExportError] * (not is_exporter)):
            checked_export(model, exporter)


def _quick(part: type[Part]) -> Part:
    return build_part(part, read_options(part, part.quick))


@functools.cache
def _works_alone(part: Any) -> bool:
    """If not, that is no fault of a part beside it."""
    with contextlib.suppress(Exception):
        _reload(_quick(part))
        return True
    return False


def no_label_leaks(encoder: Any) -> None:
    """What a cover learns from says no more of a row's own label than the column does: with random
    labels, no output goes with them."""
    rng, recipe = np.random.default_rng(0), recipe_with()
    table = with_column(Table(rng.normal(size=(3000, 1))), encoder, np.arange(3000) % 500)
    rows = Dataset.of(table, Target.from_labels(rng.integers(0, 2, 3000)))
    data = training_data(recipe, encoder_for(recipe, rows), rows, Context(rng))
    likeness = np.abs((data.y - data.y.mean()) @ data.X) / (data.X.std(axis=0) * 1500 + 1e-6)
    _expect(likeness.max() < 0.15, f"an output has a correlation of {likeness.max():.2f} with them")


def learns_separable_data(cover: Part) -> None:
    """Where three classes lie far apart, at least 95% of training rows and 90% of new rows get
    their own class, and at least half of the training rows are covered."""
    model = fit_model(*separable(0), recipe_with(cover))
    for seed, which, least in (0, "training", 0.95), (1, "new", 0.9):
        table, target = separable(seed)
        right = (model.decide(table).codes == target.codes).mean()
        _expect(right >= least, f"{right:.0%} of the {which} rows got their class")
    covered = model.decide(separable(0)[0]).covered.mean()
    _expect(covered >= 0.5, f"{covered:.0%} of the training rows were covered")


def counts_agree_with_training_rows(cover: Part) -> None:
    """A region counts only training rows that it holds, under their own class, and every row is
    counted: in a CoverTree, exactly once."""
    (table, target, _), model = example(), fitted(cover)
    tree, X = model.committee.members[0].tree, model.encoder.encode_all(table).X
    if not isinstance(tree, HasRegions):
        return
    counted = tree.counts.dense(np.arange(len(tree.counts)))
    held = _holds(tree, X) @ np.eye(len(target.classes))[target.codes]
    for region, label in np.argwhere(counted > held)[:1]:
        raise AssertionError(
            f"region {region} counts {counted[region, label]:.0f} rows of class {label}, and "
            f"holds {held[region, label]:.0f}"
        )
    totals, sizes = counted.sum(axis=0).astype(int), model.origin.class_rows
    enough = totals == sizes if isinstance(tree, CoverTree) else totals >= sizes
    _expect(enough.all(), f"the classes have {sizes} rows, and the regions count {totals}")


def regions_agree_with_look_up(cover: Part) -> None:
    """The shapes tell the truth. A region that is given for a row holds it, with its ancestors.
    locate gives -1 only if no labelled region does, and else the one of lowest precedence, unless
    precedence is None. nearest gives a distance of zero just where its region's shape holds the
    row."""
    tree, X = _tree_and_rows(cover)
    if not isinstance(tree, CoverTree):
        return
    holds = _holds(tree, X) & (tree.labels()[:, None] >= 0)
    ranks, (nearest, distances) = tree.precedence(), tree.nearest(X)
    for row, (region, shape) in enumerate(zip(tree.locate(X), tree.shapes(nearest), strict=True)):
        holders = np.flatnonzero(holds[:, row])
        if ranks is not None and holders.size:
            holders = holders[[ranks[holders].argmin()]]
        allowed = holders.tolist() or [-1]
        _expect(region in allowed, f"locate gave {region} where the shapes allow {allowed}")
        inside = bool(shape.contains(X[row, None])[0])
        at_the_edge = np.allclose(shape.closest(X[row]), X[row], atol=1e-6)
        _expect(
            distances[row] <= 1e-6 if inside else distances[row] > 0 or at_the_edge,
            f"nearest gave the distance {distances[row]} to a shape that "
            + ("holds the row" if inside else "does not hold the row"),
        )


def _holds(tree: HasRegions, X: Floats) -> Bools:
    """Regions by rows: whether the region's shape and all its ancestors' hold the row."""
    holds = np.array([shape.contains(X) for shape in tree.shapes(np.arange(len(tree.counts)))])
    for region, parent in enumerate(tree.parents()):
        holds[region] &= holds[parent] if parent >= 0 else True
    return holds
