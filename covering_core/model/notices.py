"""What a user should be told of a fit."""

from covering_core.data.schema import LEFT_OUT
from covering_core.interfaces.design import LEAST_HOLDERS
from covering_core.model.fitted import Model
from covering_core.support.messages import listing

_FEW_ROWS_A_CLASS = 50


def fit_warnings(model: Model) -> list[str]:
    """A sentence on each column that came to nothing, and on a model that did."""
    found = []
    for column in model.encoder.schema.columns:
        if column.idle:
            found.append(f"Left out column {column.name!r}: its words say nothing of the class.")
        elif column.pooled and len(column.categories) == column.has_gaps:
            found.append(
                f"No value of {column.name!r} is learned, since none is held by {LEAST_HOLDERS} "
                "rows that are neither copies nor of one group."
            )
    if model.expectations.is_guessing:
        found.append(
            "The model learned nothing: on held-out rows it does no better than the classes' "
            f"shares alone. {_likely_reason(model)}"
        )
    return found


def _likely_reason(model: Model) -> str:
    n_rows, columns = int(model.origin.class_rows.sum()), model.encoder.schema.columns
    if n_rows < _FEW_ROWS_A_CLASS * len(model.classes):
        return f"Most likely {n_rows:,} rows are too few for {len(model.classes):,} classes."
    if left_out := [repr(each.name) for each in columns if each.kind == LEFT_OUT and not each.idle]:
        return f"What tells the classes apart may be in {listing(left_out, 5)}, which it left out."
    return "Most likely the columns have no bearing on the target, or the labels are out of order."
