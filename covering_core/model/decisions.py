"""Decided rows, in the user's own labels."""

from typing import Any

import attrs
import numpy as np

from covering_core.support.arrays import Array, Floats


@attrs.frozen(eq=False, slots=False)
class Decisions:
    """One entry a row in each array."""

    prediction: Array
    """The label, or the reject label."""
    status: Array
    """``"covered"``, ``"fallback"`` or ``"rejected"``."""
    confidence: Floats
    """The probability of the label; NaN when rejected."""
    novelty: Floats
    """Zero or more, higher for stranger rows."""
    _index = None  # no field, so that unpacking the fields gives the four arrays

    def to_frame(self) -> Any:
        """A pandas frame with a column for each field, and the index of a pandas X."""
        import pandas

        fields = {name: np.asarray(each) for name, each in attrs.asdict(self).items()}
        return pandas.DataFrame(fields, index=self._index)

    def to_json(self) -> list[dict[str, Any]]:
        """A dict for each row, of strict JSON's values: a rejected row's label is None."""
        columns = (np.asarray(each).tolist() for each in attrs.astuple(self, recurse=False))
        return [
            {
                "prediction": None if status == "rejected" else label,
                "status": status,
                "confidence": None if status == "rejected" else confidence,
                "novelty": novelty,
            }
            for label, status, confidence, novelty in zip(*columns, strict=True)
        ]
