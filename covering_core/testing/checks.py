"""The checks. Each one's docstring is the contract that it enforces."""

import inspect
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from covering_core.data.labels import Target
from covering_core.data.table import Table
from covering_core.explaining.explanation import explain_rows
from covering_core.explaining.importance import feature_importances
from covering_core.explaining.rules import rules_of
from covering_core.interfaces.part import Part
from covering_core.interfaces.rejection import Uncovered
from covering_core.interfaces.training import Context
from covering_core.interfaces.tree import CoverTree
from covering_core.model.fitted import Verdicts
from covering_core.model.fitting import fit_model, fit_strategy, grow_members, training_data
from covering_core.parts.contracts import checked
from covering_core.parts.registry import registry
from covering_core.storage.model_file import load_model, save_model
from covering_core.support.arrays import Floats
from covering_core.testing.examples import (
    DEGENERATE,
    decided,
    difference,
    example,
    fitted,
    known_by_name,
    recipe_with,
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
    tests: list[Callable[[Any], None]] = [
        shapes_and_ranges,
        determinism,
        batch_independence,
        inputs_unchanged,
        save_and_load,
        degenerate_data,
        works_with_other_parts,
    ]
    return [Check(test) for test in tests + [regions_agree_with_look_up] * (part.kind == "cover")]


def _expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise AssertionError(otherwise)


def _tree_and_rows(cover: Part) -> tuple[CoverTree, Floats]:
    model = fitted(cover)
    return model.committee.members[0].tree, model.encoder.encode_all(example()[2]).X


def shapes_and_ranges(part: Part) -> None:
    """Every method returns the documented type and shape, with indices in range and weights and
    distances finite and not negative; any shortcut gives the same labels as the long way."""
    model, new = fitted(part), example()[2]
    verdicts = decided(model)
    labels = model.predict(new, np.append(np.arange(len(model.classes)), -1))
    _expect((labels == verdicts.codes).all(), "predict and decide gave different labels")
    _expect(np.allclose(model.probabilities(new), verdicts.probabilities), "probabilities differ")
    if part.kind == "cover":
        tree, X = _tree_and_rows(part)
        tree.validate(X.shape[1], len(model.classes))
        (regions, distances), shape = tree.nearest(X), (len(X),)
        checked(part, "locate", tree.locate(X), "iu", shape, (-1, len(tree.counts)))
        checked(part, "nearest's regions", regions, "iu", shape, (0, len(tree.counts)))
        checked(part, "nearest's distances", distances, "f", shape, (0, np.inf))
    feature_importances(model)
    rules_of(model, 5).to_json()
    explain_rows(model, new.take(slice(None, None, 10)))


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
    (table, target, new), recipe, model = example(), recipe_with(part), fitted(part)
    data, block = training_data(model.encoder, table, target, 1), model.encoder.encode_all(new)
    given: dict[str, Any] = {
        "data.X": data.X,
        "data.y": data.y,
        "data.sources": data.sources,
        "the rows X": block.X,
    }
    before = {name: array.copy() for name, array in given.items()}
    members = grow_members(recipe, data, Context(np.random.default_rng(0)))
    state = fit_strategy(recipe, data, members)
    model.committee.poll(*block, with_novelty=True)
    recipe.rejection.weigh(
        Uncovered(block.X, data.n_classes, model.committee, block.oddness), state
    )
    for name, array in given.items():
        _expect(np.array_equal(array, before[name]), f"{name} was changed")


def save_and_load(part: Part) -> None:
    """Options and fitted state are annotated attrs fields of arrays and plain values, so that a
    saved model gives the same answers."""
    with known_by_name(part), tempfile.TemporaryDirectory() as folder:
        save_model(model := fitted(part), Path(folder, "model"))
        field = difference(decided(model), decided(load_model(Path(folder, "model"))))
    _expect(not field, f"the loaded model gave other {field}")


def degenerate_data(part: Part) -> None:
    """One row, one class, one column, a constant column, identical rows with different labels and
    huge values all fit and decide."""
    for name, (rows, labels) in DEGENERATE.items():
        table = Table(np.array(rows, np.float64))
        try:
            model = fit_model(table, Target.from_labels(np.array(labels)), recipe_with(part))
            model.decide(Table(np.vstack([table.values, table.values / 2 + 9])))
        except Exception as error:
            raise AssertionError(f"on {name}: {error}") from error


def works_with_other_parts(part: Part) -> None:
    """A part works with every installed part of the other kinds."""
    for entry in registry().entries:
        if entry.part.kind == part.kind:
            continue
        try:
            decided(fitted(other := entry.part()))
        except Exception:
            continue  # it is broken by itself, which is not this part's fault
        try:
            decided(fitted(part, other))
        except Exception as error:
            raise AssertionError(f"with the {other.kind} {other.name!r}: {error}") from error


def regions_agree_with_look_up(cover: Any) -> None:
    """The shapes tell the truth: locate returns the labelled region of lowest precedence whose
    shape and ancestors hold the row, or -1 if none does, and nearest gives the distance to its
    region's shape. For an ensemble, the region that locate returns need only hold the row."""
    tree, X = _tree_and_rows(cover)
    found, numbers = tree.locate(X), np.arange(len(tree.counts))
    shapes = tree.shapes(numbers)
    holds = np.array([shape.contains(X) for shape in shapes])
    for region, parent in enumerate(tree.parents()):
        holds[region] &= holds[parent] if parent >= 0 else True
    holds &= tree.labels()[:, None] >= 0
    expected = np.where(holds, tree.precedence()[:, None], np.inf).argmin(axis=0)
    expected[~holds.any(axis=0)] = -1
    regions, distances = tree.nearest(X)
    for row, region in enumerate(found):
        _expect(
            region < 0 or holds[region, row],
            f"locate put a row in region {region}, whose shape does not hold it",
        )
        if not cover.is_ensemble:
            _expect(
                region == expected[row],
                f"locate gave {region} where the shapes give {expected[row]}",
            )
            gap = np.linalg.norm(shapes[regions[row]].closest(X[row]) - X[row])
            close = np.isclose(gap, distances[row], atol=1e-6)
            _expect(
                close, f"nearest gave the distance {distances[row]} to a shape that is {gap} away"
            )
