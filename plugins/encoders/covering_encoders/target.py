"""The encoder ``target``."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from covering_core import Array, Encoder, Encoding, Floats, Names, Output, Role, TrainingColumn
from covering_encoders.rates import Batches, class_sets

_EVIDENCE = 3.5
"""The standard errors by which a class rate must beat chance: noise gets no column."""
_WELL_FILLED = 30
"""With this many rows a value, a cover can learn of single values, and so must tell them apart."""
_FREQUENCY_BANDS = 8


@attrs.frozen(eq=False)
class Rates(Encoding):
    sets: Array
    """(rates,) Each one's row of ``class_sets``."""
    values: Floats
    """(categories + 1, outputs) The rates, and then perhaps the rank by frequency."""

    def outputs(self, names: Names) -> list[Output]:
        outputs, counted = [], class_sets(len(names.classes))[self.sets]
        for classes, rates in zip(counted, self.values.T, strict=False):
            labels = [str(names.classes[code]) for code in np.flatnonzero(classes).tolist()]
            more = f" and {len(labels) - 3:,} more" * (len(labels) > 3)
            name = f"rate of {', '.join(labels[:3])}{more} by {names.column}"
            outputs.append(Output(name, Role.CLASS_RATE, (rates.min(), rates.max())))
        frequency = Output(f"frequency of {names.column}", Role.FREQUENCY, (0, 1))
        return [*outputs, frequency][: self.values.shape[1]]

    def encode(self, cells: Array) -> Floats:
        return self.values.take(cells, axis=0)


@attrs.frozen
class TargetEncoder(Encoder):
    """Target encoding: how often a category goes with each class, and how common it is."""

    name = "target"
    interface_version = 1
    reads = "category"
    supervised = True

    def fit(self, column: TrainingColumn) -> Encoding:
        design, cells, n_entries = column.design, column.cells, len(column.names.categories) + 1
        assert design is not None
        sizes = np.bincount(cells, design.weights, n_entries)
        seen, ranks = np.flatnonzero(sizes[:-1]), np.zeros(n_entries)
        # Ranks, unlike counts, differ for every value. Unseen values come below the rarest.
        order = seen[np.argsort(sizes[seen], kind="stable")]
        ranks[order] = np.arange(1, len(seen) + 1) / max(len(seen), 1)
        if not column.exact:  # once another row has it, a value is like one with a holder to spare
            spare = column.spare_holders()
            ranks[spare == 0] = ranks[spare > 0].min(initial=1)
        bands = np.minimum(np.log2(np.maximum(sizes, 1)).astype(np.intp), _FREQUENCY_BANDS - 1)
        bands[-1] = 0
        by_value, by_band = Batches.of(cells, design), Batches.of(bands[cells], design)
        rates, frequency_tells = {}, False
        for number, classes in enumerate(class_sets(len(column.names.classes))):
            hits = classes.take(design.y) * design.row_weights
            frequency_tells |= by_band.tally(hits, _FREQUENCY_BANDS).evidence() > 2 * _EVIDENCE
            if (found := by_value.tally(hits, n_entries)).evidence() > _EVIDENCE:
                rates[number] = found.rates()
        is_well_filled = sizes[seen].sum() >= _WELL_FILLED * len(seen)
        values = [
            *rates.values(),
            *[ranks] * bool(column.one_to_one or frequency_tells or is_well_filled),
        ]
        return Rates(np.array([*rates], np.intp), np.column_stack(values or [np.zeros(n_entries)]))

    def state_class(self) -> type[Encoding]:
        return Rates

    def out_of_fold(
        self, column: TrainingColumn, encoding: Any, folds: Callable[[], Array]
    ) -> Floats:
        """And a value that is named only thanks to a row ranks as unseen, as a new row's would."""
        design, cells = column.design, column.cells
        assert design is not None
        encoded: Floats = encoding.encode(cells)
        encoded[column.spare_holders()[cells] <= 0, len(encoding.sets) :] = 0.0
        batches = Batches.of(cells, design)
        for at, classes in enumerate(class_sets(len(column.names.classes))[encoding.sets]):
            hits = classes.take(design.y) * design.row_weights
            tally = batches.tally(hits, len(encoding.values))
            encoded[:, at] = tally.out_of_fold_rates(cells, hits, design.row_weights, folds())
        return encoded
