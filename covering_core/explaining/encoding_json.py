"""The encoding as plain values, so that another program can evaluate a tree's rules."""

from typing import Any

import numpy as np

from covering_core.data.dates import DAY
from covering_core.data.encoding import Encoder
from covering_core.data.schema import CATEGORY, DATE
from covering_core.interfaces.training import Role


def encoding_json(encoder: Encoder, feature: int) -> dict[str, Any]:
    """One feature's entry."""
    column, fill = encoder.schema.features[feature], float(encoder.fill[feature])
    encoded = np.arange(*encoder.starts[feature : feature + 2])
    roles = [Role(role) for role in encoder.roles[encoded]]
    if column.kind == CATEGORY:
        head = {"name": column.name, "fill": column.categories[int(fill)]}
        if set(roles) == {Role.INDICATOR}:
            return head | {"categories": [column.categories[at] for at in encoder.details[encoded]]}
        table = encoder.scaled(
            np.stack([encoder.by_entry(at) for at in encoded.tolist()], axis=1), encoded
        )
        *values, other = table.tolist()
        known = dict(zip(column.categories, values, strict=True))
        closed = bool(encoder.anomalous_entries(feature)[-1])
        return head | {"values": known, "other": other, "other_is_uncovered": closed}
    units = [
        {"offset": float(encoder.offset[at]), "scale": float(encoder.scale[at])} for at in encoded
    ]
    described = {"name": column.name, "fill": fill, **units[0], "missing": Role.MISSING in roles}
    if column.kind != DATE:
        return described
    parts = [{"part": role.name.lower(), **unit} for role, unit in zip(roles, units, strict=True)]
    calendar = [part for part in parts if part["part"] not in ("time", "missing")]
    period = int(encoder.details[encoded[0]]) * DAY
    return described | {
        "latest": float(encoder.high[feature]),
        "period": period,
        "calendar": calendar,
    }
