"""The scikit-learn front of the model."""

import contextlib
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Integral, Number
from pathlib import Path
from typing import Any, Self

import attrs
import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted

from covering_core.data.cells import ArrayCells
from covering_core.data.frames import (
    are_positions,
    chosen_columns,
)
from covering_core.data.given import (
    Facts,
    blocks_of,
    is_dask,
    labelled_table,
    table_for,
    target_of,
    training_table,
)
from covering_core.data.inference import Hints, type_table
from covering_core.data.labels import known_labels
from covering_core.data.reading import Conventions
from covering_core.data.sparse import dense_numbers
from covering_core.data.table import RawTable, Table
from covering_core.evaluation.drift import Drift, measure_drift
from covering_core.explaining import explainer_of
from covering_core.explaining.explanation import Explanation
from covering_core.explaining.rules import RuleSet
from covering_core.explaining.subset import consistent_subset
from covering_core.exporting import export_model
from covering_core.interfaces.cover import Cover
from covering_core.interfaces.encoder import Encoder
from covering_core.interfaces.rejection import RejectionStrategy
from covering_core.interfaces.splitter import Splitter
from covering_core.model.decisions import Decisions
from covering_core.model.description import ModelDescription, describe_model
from covering_core.model.fitted import STATUSES, Model
from covering_core.model.fitting import fit_model
from covering_core.model.notices import fit_warnings, policy_notes
from covering_core.parts.options import build_part, options_of
from covering_core.parts.recipe import (
    DEFAULT_COVER,
    DEFAULT_REJECTION,
    DEFAULT_SCALING,
    ClassWeight,
    Recipe,
)
from covering_core.parts.registry import resolve
from covering_core.reporting.report import Report, make_report
from covering_core.storage.model_file import load_model, save_model
from covering_core.support.arrays import Array, Bools, Floats
from covering_core.support.errors import CoveringError, DataWarning, InputError, OptionError
from covering_core.support.messages import listing, notice
from covering_core.support.threads import thread_count

_STATUSES = np.array(STATUSES)
_PARTS = {"cover": Cover, "splitter": Splitter, "rejection": RejectionStrategy}


class CoveringClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that fences training rows into regions, and knows when a row is in none.

    Parameters
    ----------
    cover, splitter, rejection
        Parts, each an instance or written ``name`` or ``name:key=value,key=value``. Their options
        are nested parameters, such as ``cover__coverage``.
    scaling
        ``"robust"``, ``"minmax"``, ``"max"`` or ``"none"``.
    class_weight
        ``"balanced"`` or a weight by label. It changes the label chosen, not the probabilities.
    encoders
        For some columns, by name or by position from 0, an encoder written as the parts above are.
    monotone
        For two classes: 1 for a column of which more never makes ``classes_[1]`` less likely, and
        -1 for one of which more never makes it likelier.
    may_drift
        Columns that never make a row strange, such as a counter.
    categorical
        Columns to read as categories exactly as given, by name or by position from 0.
    keep_identifiers
        Whether to learn from columns that look like identifiers or free text.
    decimal, date_order
        ``"."`` or ``","``, and ``"dmy"``, ``"mdy"`` or ``"ymd"``, for ambiguous text.
    reject_label
        The prediction for a rejected row; by default -1 among numbers, else ``"rejected"``.
    n_jobs
        Threads: None is one, -1 is every core. The model does not depend on it.
    random_state
        An int, a ``RandomState`` or None.
    """

    def __init__(
        self,
        cover: str | Cover = DEFAULT_COVER,
        splitter: str | Splitter | None = None,
        rejection: str | RejectionStrategy = DEFAULT_REJECTION,
        *,
        scaling: str = DEFAULT_SCALING,
        class_weight: ClassWeight = None,
        encoders: Mapping[str | int, str | Encoder] | None = None,
        monotone: Mapping[str | int, int] | None = None,
        may_drift: Sequence[str | int] | None = None,
        categorical: Sequence[str | int] | None = None,
        keep_identifiers: bool = False,
        decimal: str | None = None,
        date_order: str | None = None,
        reject_label: Any = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.cover = cover
        self.splitter = splitter
        self.rejection = rejection
        self.scaling = scaling
        self.class_weight = class_weight
        self.encoders = encoders
        self.monotone = monotone
        self.may_drift = may_drift
        self.categorical = categorical
        self.keep_identifiers = keep_identifiers
        self.decimal = decimal
        self.date_order = date_order
        self.reject_label = reject_label
        self.n_jobs = n_jobs
        self.random_state = random_state

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters and, if ``deep``, each part's options as ``cover__option``."""
        params: dict[str, Any] = super().get_params(deep=False)
        for kind, base in _PARTS.items() if deep else ():
            with contextlib.suppress(CoveringError):  # a wrong choice is for fit to report
                options = options_of(resolve(base, params[kind]))
                params |= {f"{kind}__{name}": value for name, value in options.items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Parts are frozen, so a nested one replaces its part with a new one."""
        nested: dict[str, dict[str, Any]] = {}
        for key in list(params):
            kind, _, option = key.partition("__")
            if option and kind in _PARTS:
                nested.setdefault(kind, {})[option] = params.pop(key)
        super().set_params(**params)
        for kind, changes in nested.items():
            part = resolve(_PARTS[kind], getattr(self, kind))
            changed = build_part(type(part), options_of(part) | changes)
            if changed != part:
                setattr(self, kind, changed)
        return self

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Fit on an array, or a frame of numbers, text, dates and gaps.

        Rows of one of the ``groups``, such as a customer's, stay on one side of every split.
        ``time`` is each row's date or number, or the name of such a column of X. With it, the
        model is judged across stretches of time, and what advances with time is not strange.
        """
        if y is None:
            raise InputError("CoveringClassifier requires y to be passed, but the target y is None")
        recipe = Recipe.of(
            self.cover, self.splitter, self.rejection, self.scaling, self.class_weight
        )
        seed = self.random_state
        if not (isinstance(seed, Integral) and seed >= 0):
            seed = check_random_state(seed).randint(2**31 - 1)
        threads, facts = thread_count(self.n_jobs), Facts(sample_weight, groups, time)
        if is_dask(X):
            from covering_core.distributed.collections import fit_collection

            typing = clone(self)._typed, self._conventions()  # workers need no earlier model
            model = fit_collection(X, y, facts, recipe, int(seed), *typing)
        else:
            by_column = self.categorical, self.may_drift, self.encoders or None, self.monotone
            given = training_table(X, may_pack=all(each is None for each in by_column))
            raw, target = labelled_table(given, target_of(y), facts, self._conventions())
            model = fit_model(self._typed(raw, given.n_rows), target, recipe, int(seed), threads)
        for message in fit_warnings(model):
            warnings.warn(message, DataWarning, stacklevel=2)
        for note in policy_notes(model):
            notice(note)
        if (outlook := model.outlook) and not outlook.answered:
            warnings.warn(outlook.note, DataWarning, stacklevel=2)
        return self._adopt(model)

    def _typed(self, raw: RawTable, n_source_rows: int = 0) -> Table:
        """The training table, with a warning of each column that it lacks."""
        if not isinstance(given := self.encoders or {}, Mapping):
            raise OptionError(f"encoders is a dict from a column to an encoder, not {given!r}")
        signs = self.monotone or {}
        if not isinstance(signs, Mapping) or any(s not in (-1, 0, 1) for s in signs.values()):
            raise OptionError(f"monotone is a dict from a column to 1 or -1, not {signs!r}")
        directed = zip(chosen_columns(raw.names, signs, "monotone"), signs.values(), strict=True)
        parts = (resolve(Encoder, each) for each in given.values())
        hints = Hints(
            encoders=dict(zip(chosen_columns(raw.names, given, "encoders"), parts, strict=True)),
            categorical=chosen_columns(raw.names, self.categorical, "categorical"),
            monotone={name: int(sign) for name, sign in directed},
            may_drift=chosen_columns(raw.names, self.may_drift, "may_drift"),
            keep_identifiers=self.keep_identifiers,
            conventions=self._conventions(),
            n_source_rows=n_source_rows,
        )
        typed = type_table(raw, hints)
        for message in typed.notices:
            warnings.warn(str(message), DataWarning, stacklevel=3)
        return typed.table

    def _conventions(self) -> Conventions:
        return Conventions(decimal=self.decimal, date_order=self.date_order)

    def _table(self, X: Any) -> Table:
        return table_for(X, self._model().encoder.schema, self._conventions())

    def _tables(self, X: Any) -> Iterator[Table]:
        return map(self._table, blocks_of(X, is_packed=self._model().encoder.schema.width > 0))

    def predict(self, X: Any) -> Array:
        """Each row's label."""
        return self._answer(self._predict, X)[0]

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities in the order of ``classes_``."""
        return self._answer(self._predict_proba, X)[0]

    def decide(self, X: Any) -> Decisions:
        """Each row's label, status, confidence and novelty."""
        decisions = Decisions(*self._answer(self._decide, X))
        if hasattr(X, "iloc") and not is_dask(X):
            object.__setattr__(decisions, "_index", X.index)
        return decisions

    def predict_set(self, X: Any, level: float = 0.9) -> Bools:
        """Rows by ``classes_``: sets that hold the true class at least that often."""
        threads = thread_count(self.n_jobs)
        return self._answer(lambda table: (self.model_.sets(table, level, threads),), X)[0]

    def drift(self, X: Any) -> Drift:
        """How many of these rows are covered, and which columns have moved since training."""
        return measure_drift(self._model(), self._tables(X), thread_count(self.n_jobs))

    def _answer(self, answer: Callable[[Table], tuple[Array, ...]], X: Any) -> Sequence[Array]:
        """Arrays for rows at hand, and lazy ones for a Dask collection."""
        schema = self._model().encoder.schema
        if type(X) not in (np.ndarray, dict) and issparse(X):
            return list(map(np.concatenate, zip(*map(answer, self._tables(X)), strict=True)))
        if not is_dask(X):
            return answer(self._table(X))
        from covering_core.distributed.collections import map_rows

        empties = answer(Table(np.empty((0, len(schema.features))), schema))
        return map_rows(lambda block: answer(self._table(block)), X, empties)

    def _predict(self, table: Table) -> tuple[Array]:
        return (self.model_.predict(table, self._labels(), thread_count(self.n_jobs)),)

    def _predict_proba(self, table: Table) -> tuple[Array]:
        return (self.model_.probabilities(table, thread_count(self.n_jobs)),)

    def _decide(self, table: Table) -> tuple[Array, ...]:
        found = self.model_.decide(table, thread_count(self.n_jobs))
        status = _STATUSES.take(found.status)
        return self._labels().take(found.codes), status, found.confidence, found.novelty

    def explain(self, X: Any, fixed: Sequence[str | int] | None = None) -> list[Explanation]:
        """Each row's decision and reasons. No counterfactual changes a ``fixed`` column."""
        explainer = explainer_of(self._model())
        return explainer.explain(self._table(X), self._labels().tolist()[-1], fixed)

    def rules(self, top: int | None = None) -> RuleSet:
        """The regions as rules, best supported first; a summary where many trees vote."""
        return explainer_of(self._model()).rules(top)

    def report(self, X: Any, y: Any = None) -> Report:
        """One HTML page on the model and these rows, for a reader with no terminal."""
        model, table = self._model(), self._table(X)
        labels = None
        if y is not None:
            labels = known_labels(ArrayCells(column_or_1d(np.asarray(y))), model.classes)
            if len(labels[0]) != len(table):
                raise InputError(f"X has {len(table):,} rows, but y has {len(labels[0]):,} labels")
        return make_report(model, table, labels, thread_count(self.n_jobs))

    def consistent_subset(self) -> Array:
        """The training rows, from 0, from which the same cover grows again, if it has such."""
        return consistent_subset(self._model())

    @property
    def feature_importances_(self) -> Floats:
        """How much each input column matters, as shares of 1; none, if it was left out."""
        schema = self._model().encoder.schema
        shares = np.zeros(len(schema.columns))
        shares[schema.positions] = explainer_of(self.model_).importances()
        if schema.width:  # the packed columns share theirs evenly
            dense, own = dense_numbers(schema.inputs), shares
            shares = np.full(schema.width, own[-1] / (schema.width - len(dense)))
            shares[dense - 1] = own[:-1]
        return shares

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, with a rejected row counted as wrong."""
        if is_dask(X):
            from covering_core.distributed.collections import computed_beside

            predictions, y, sample_weight = computed_beside(self.predict, X, y, sample_weight)
        else:
            predictions = self.predict(X)
        truth = column_or_1d(np.asarray(y))
        if len(truth) != len(predictions):
            raise InputError(f"X has {len(predictions):,} rows, but y has {len(truth):,} labels")
        classes = self.model_.classes
        if len(truth) and isinstance(truth[0], str) != isinstance(classes[0], str):
            codes, _ = known_labels(ArrayCells(truth), classes)
            known = (codes >= 0) & (codes < len(classes))
            if not known.any():
                raise InputError(
                    f"y has labels such as {truth[:1].tolist()[0]!r}, but the classes are "
                    f"{listing(map(repr, classes.tolist()), 8)}"
                )
            truth = np.where(known, classes.take(codes, mode="clip").astype(object), np.nan)
        return float(np.average(predictions == truth, weights=sample_weight))

    def describe(self) -> ModelDescription:
        """A copy of all that decides a row, from which another program can be written."""
        return describe_model(self._model())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file that ``load`` and the CLI read."""
        label = self.reject_label
        origin = attrs.evolve(self._model().origin, reject_label=label)
        schema = self.model_.encoder.schema  # these two may have been set since the fit
        choices = attrs.evolve(schema.choices, **attrs.asdict(self._conventions()))
        encoder = attrs.evolve(self.model_.encoder, schema=attrs.evolve(schema, choices=choices))
        save_model(attrs.evolve(self.model_, origin=origin, encoder=encoder), Path(path))

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the model for another runtime, which the path's ending chooses: ``.onnx``."""
        export_model(self._model(), Path(path))

    def _adopt(self, model: Model) -> Self:
        self.model_ = model
        self.classes_ = model.classes
        names = model.encoder.schema.inputs
        self.n_features_in_ = model.encoder.schema.width or len(names)
        if model.encoder.schema.named and not (model.encoder.schema.width or are_positions(names)):
            self.feature_names_in_ = np.array(names, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        self._labels()
        return self

    def _model(self) -> Model:
        if not hasattr(self, "model_"):
            check_is_fitted(self)
        return self.model_

    def _labels(self) -> Array:
        """The classes and, if rows can be rejected, the reject label after them."""
        classes, label = self.model_.classes, self.reject_label
        if not self.model_.recipe.rejection.can_abstain:
            return classes
        numeric = isinstance(classes[0], Number) and not isinstance(classes[0], bool)
        if label is None:
            label = -1 if numeric else "rejected"
        if label in classes.tolist():
            raise OptionError(f"reject_label {label!r} is also a class; choose another")
        same_kind = isinstance(label, Number) if numeric else classes.dtype.kind == "U"
        if same_kind and numeric != isinstance(label, str):
            labels = np.append(classes, label)
            if labels[:-1].tolist() == classes.tolist():
                return labels
        return np.array([*classes.tolist(), label], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def load(path: str | os.PathLike[str]) -> CoveringClassifier:
    """Read a model file that the library or the CLI wrote."""
    model = load_model(Path(path))
    recipe = model.recipe
    classifier = CoveringClassifier(
        recipe.cover,
        recipe.splitter,
        recipe.rejection,
        scaling=recipe.scaling,
        class_weight=recipe.class_weight,
        encoders={c.name: c.encoder for c in model.encoder.schema.features if c.encoder} or None,
        monotone=model.encoder.schema.directions or None,
        may_drift=[each.name for each in model.encoder.schema.features if each.may_drift] or None,
        **attrs.asdict(model.encoder.schema.choices),
        reject_label=model.origin.reject_label,
        random_state=model.origin.seed,
    )
    if model.origin.reject_label is None and model.recipe.rejection.can_abstain:
        # The CLI rejects with an empty cell, so its classes may include the default label.
        taken = model.classes.tolist()
        if "rejected" in taken or -1 in taken:
            classifier.reject_label = "" if "rejected" in taken else min(taken) - 1
    return classifier._adopt(model)
