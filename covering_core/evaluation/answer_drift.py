"""Whether a model says other things of new rows than it said of held-out training rows."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import scipy

from covering_core.evaluation.shifts import chance_of
from covering_core.model.expectations import Answers

_FALSE_ALARMS = 0.003
"""For each of the three."""


@attrs.frozen
class OutputDrift:
    """The coverage, the answers or the confidence of the new rows, against what was expected."""

    name: str
    shifted: bool
    value: float
    expected: float
    """Of the answers, these are the shares of the one that moved most."""
    note: str


def output_drift(known: Answers, new: Answers, classes: Sequence[Any]) -> tuple[OutputDrift, ...]:
    """Answers and confidence are of the covered rows, so that each tells something new."""
    counts = np.array([known.counts, new.counts])
    covered, rows = counts.sum(axis=1), np.array([known.rows, new.rows])
    (was, now), none = (covered / rows).tolist(), np.zeros(2, np.int64)
    is_lower = (
        now < was and chance_of(covered[:, None], rows - covered, ordered=False) < _FALSE_ALARMS
    )
    note = f"is {now:.1%}, against {was:.1%} of held-out training rows"
    found = [OutputDrift("coverage", bool(is_lower), now, was, note)]
    if covered.min() < 2:
        return tuple(found)

    shares = counts / covered[:, None]
    at = int((shares[1] - shares[0]).argmax())
    (was, now), answer = shares[:, at].tolist(), [*classes, "no label"][at]
    note = f"are {answer} for {now:.1%} of the covered rows, against {was:.1%} expected"
    is_other = chance_of(counts, none, ordered=False) < _FALSE_ALARMS
    found.append(OutputDrift("answers", bool(is_other), now, was, note))

    means, squares = np.array([known.sums, new.sums]).T / covered
    error = np.sqrt(max((squares - means**2).max(), 0) * (1 / covered).sum())
    was, now = means.tolist()
    is_other = abs(now - was) > -scipy.special.ndtri(_FALSE_ALARMS / 2) * error + 1e-9
    note = f"is {now:.3f} on average, against {was:.3f} expected"
    return (*found, OutputDrift("confidence", bool(is_other), now, was, note))
