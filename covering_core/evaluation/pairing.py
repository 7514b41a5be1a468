"""Two models on the same rows, compared row by row."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from covering_core.evaluation.tested import Tested

_COMPARED = ("cost", "log_loss", "roc_auc", "pr_auc", "accuracy", "accuracy_answered", "rejected")


def compare_models(
    old: Tested, new: Tested, classes: tuple[Sequence[Any], Sequence[Any]]
) -> dict[str, Any]:
    """The differences, new less old, and whether the new model is better beyond chance.

    That is judged on one figure, so that it cannot win by the luck of many: the cost if both models
    have the same costs, and otherwise the log loss.
    """
    before, after = old.estimates(), new.estimates()
    differences: dict[str, dict[str, Any]] = {}
    for name in _COMPARED[not _have_same_costs(old, new, classes) :]:
        (one, cases), (other, own_cases) = before[name], after[name]
        if one and other and np.array_equal(cases, own_cases):
            change = other.less(one)
            differences[name] = {
                "old": one.value,
                "new": other.value,
                "difference": change.value,
                "interval": change.interval(cases),
            }
    judged_on = next(name for name in ("cost", "log_loss", "accuracy") if name in differences)
    low, high = np.sort(
        np.multiply(differences[judged_on]["interval"], -1 if judged_on == "accuracy" else 1)
    )
    was, now = (each.verdicts.codes == each.truth for each in (old, new))
    answers = (
        np.array([*map(str, labels), ""])[each.verdicts.codes]
        for each, labels in zip((old, new), classes, strict=True)
    )
    return {
        "judged_on": judged_on,
        "better": "new" if high < 0 else "old" if low > 0 else None,
        "differences": differences,
        "answers_changed": int(np.not_equal(*answers).sum()),
        "only_old_right": int((was & ~now).sum()),
        "only_new_right": int((now & ~was).sum()),
    }


def _have_same_costs(
    old: Tested, new: Tested, classes: tuple[Sequence[Any], Sequence[Any]]
) -> bool:
    if not (old.costs and new.costs) or list(classes[0]) != list(classes[1]):
        return False
    return old.costs.refer == new.costs.refer and np.array_equal(old.costs.miss, new.costs.miss)
