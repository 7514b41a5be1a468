"""Early stopping: which round of boosting to keep, by the loss on held-out rows."""

import attrs
import numpy as np

from covering_spheres import tuning
from covering_spheres.boosting.booster import Checkpoint


@attrs.define
class EarlyStopping:
    """The boosters' recent checkpoints. Only those of the first ``n_kept`` count."""

    n_kept: int
    least_rounds: int
    history: dict[int, list[Checkpoint]] = attrs.Factory(dict)
    best: int = 0
    """The round of least loss, with a small charge for every round."""

    def loss(self, n_rounds: int) -> float:
        found = self.history.get(n_rounds)
        return sum(each.loss for each in found[: self.n_kept]) if found else np.inf

    def round_to_keep(self, n_rounds: int, checkpoints: list[Checkpoint]) -> int | None:
        """None to go on. An average of boosters overfits later than one, so it keeps a few more."""
        self.history[n_rounds] = checkpoints
        best = min(self.history, key=lambda at: self.loss(at) * (1 + tuning.LEAST_PROGRESS * at))
        self.best = best = max(best, min(n_rounds, self.least_rounds))
        oldest = min(best, n_rounds - tuning.PATIENCE_ROUNDS)
        self.history = {at: found for at, found in self.history.items() if at >= oldest}
        if n_rounds - best < max(tuning.PATIENCE_ROUNDS, (tuning.OVERRUN - 1) * best):
            return None
        return max(at for at in self.history if at <= tuning.OVERRUN * best)

    def is_still_falling(self, n_rounds: int) -> bool:
        earlier = self.loss(n_rounds - tuning.PATIENCE_ROUNDS)
        return self.loss(n_rounds) / earlier < tuning.STILL_FALLING
