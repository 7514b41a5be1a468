"""What a file of format 1 has, or lacks, that no change to its content can bring up to date."""

import attrs
import numpy as np

from covering_core.data.dataset import Dataset
from covering_core.data.table import Table
from covering_core.interfaces.design import Design
from covering_core.interfaces.voter import Vote
from covering_core.model.committee import Committee
from covering_core.model.fitted import Model
from covering_core.model.summarising import fit_surrogate
from covering_core.support.arrays import Floats

_MADE_UP_ROWS = 2000


@attrs.frozen(eq=False, kw_only=True)
class LimitedCommittee(Committee):
    """Its coverage was set anew over several partitions, as a limit to their joint novelty."""

    novelty_limit: float

    def poll(self, X: Floats, anomalies: Floats, *, with_novelty: bool = False) -> Vote:
        weights, covered, novelty = super().poll(X, anomalies, with_novelty=True)
        assert novelty is not None
        return Vote(weights, covered & (novelty <= self.novelty_limit), novelty)


def with_surrogate(model: Model) -> Model:
    """It kept no rows to explain a vote by, so these are drawn evenly from its columns' ranges."""
    encoder = model.encoder
    shares = np.random.default_rng(0).random((_MADE_UP_ROWS, len(encoder.names)))
    numbers = encoder.low * (1 - shares) + encoder.high * shares
    values = np.where(encoder.entries, np.floor(shares * (encoder.entries - 1)), numbers)
    table = Table(values, encoder.schema)
    design = Design(y=model.votes(table).argmax(axis=1).astype(np.int32))
    surrogate = fit_surrogate(model, Dataset(table, model.classes, design), 1)
    return attrs.evolve(model, surrogate=attrs.evolve(surrogate, counted="made-up row"))
