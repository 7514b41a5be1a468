"""A strategy that sees every row, and abstains on a close vote."""

import attrs
import numpy as np

from covering_core import Reviewer, hookimpl


@attrs.frozen
class CloseVote(Reviewer):
    """Abstain where the best class leads the next by less than a margin."""

    name = "close-vote"
    interface_version = 1

    margin: float = 0.2

    def review(self, rows, state):
        ranked = np.sort(np.pad(rows.weights, ((0, 0), (1, 0))), axis=1)
        return rows.weights * (ranked[:, -1:] - ranked[:, -2:-1] >= self.margin)


@hookimpl
def covering_rejections():
    return [CloseVote]
