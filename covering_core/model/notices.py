"""What a user should be told of a fit."""

import numpy as np

from covering_core.data.schema import LEFT_OUT
from covering_core.interfaces.design import LEAST_HOLDERS
from covering_core.model.fitted import Model
from covering_core.model.monotone import monotone_note
from covering_core.support.messages import listing

_FEW_ROWS_A_CLASS = 50


def fit_warnings(model: Model) -> list[str]:
    """A sentence on each column that leaks or came to nothing, and on a model that did."""
    found = leak_warnings(model)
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


def leak_warnings(model: Model) -> list[str]:
    return [
        f"Column {leak.column!r} all but gives the label away: by itself it tells the class of "
        f"{leak.right:.1%} of rows. If it is not known when a row is decided, it is a leak; "
        "leave it out."
        for leak in model.expectations.leaks
    ]


def policy_notes(model: Model) -> list[str]:
    """The promises in force: any monotone columns, and what the strategy expects."""
    notes = [monotone_note(model.encoder.schema, model.classes)]
    if outlook := model.outlook:
        notes += [outlook.note, *_expected_answers(model) * bool(outlook.answered)]
    return list(filter(None, notes))


def _expected_answers(model: Model) -> list[str]:
    if not ((answers := model.expectations.answers) and (model.budget or model.costs)):
        return []
    labels, shares = model.classes.tolist(), answers.counts[:-1] / answers.rows
    order = np.argsort(-shares, kind="stable")
    given = [f"{labels[at]} to {shares[at]:.1%}" for at in order if shares[at]]
    notes = [
        f"It expects to give {listing(given, 20)}, and no label to {max(1 - shares.sum(), 0):.1%}."
    ]
    if never := [labels[at] for at in order if not shares[at]]:
        notes.append(f"It expects never to give {listing(never, 20)}: no held-out row got that.")
    return notes


def _likely_reason(model: Model) -> str:
    n_rows, columns = int(model.origin.class_rows.sum()), model.encoder.schema.columns
    if n_rows < _FEW_ROWS_A_CLASS * len(model.classes):
        return f"Most likely {n_rows:,} rows are too few for {len(model.classes):,} classes."
    if left_out := [repr(each.name) for each in columns if each.kind == LEFT_OUT and not each.idle]:
        return f"What tells the classes apart may be in {listing(left_out, 5)}, which it left out."
    return "Most likely the columns have no bearing on the target, or the labels are out of order."
