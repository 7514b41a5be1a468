"""Earlier model formats as today's. Each step turns the content of one format into the next."""

from collections.abc import Callable
from typing import Any

import numpy as np

from covering_core.parts.options import read_options
from covering_core.parts.registry import registry
from covering_core.support.errors import OptionError

Content = dict[str, Any]
"""A file's JSON, with its arrays in place."""
_NUMBER, _MISSING, _INDICATOR, _CLASS_RATE, _FREQUENCY, _TIME, _MONTH = range(7)
"""The roles by which format 2 told its encoded columns apart."""


def migrated(content: Content, version: int) -> Content:
    """The content of a file of this format, in today's."""
    for step in _STEPS[version - 1 :]:
        content = step(content)
    return content


def _from_format_1(content: Content) -> Content:
    content = content | {
        kind: _typed_options(kind, content[kind])
        for kind in ("cover", "splitter", "rejection")
        if content[kind] is not None
    }
    content["novelty_limit"], content["judging"] = content.pop("reach"), len(content["partitions"])
    content["origin"]["skipped_rows"] = np.array(content["origin"]["skipped_rows"], np.int64)
    content["encoder"] = _one_hot_encoder(content.pop("schema"))
    content["class_weights"] = content["digest"] = None
    content["expectations"] = dict.fromkeys(("coverage", "true_shares", "profile", "fingerprint"))
    if content["novelty_limit"] is not None:  # it kept the coverage under a splitter too
        content["expectations"]["coverage"] = content["cover"]["options"].get("coverage")
    return content


def _from_format_2(content: Content) -> Content:
    """Format 2 named every value, compared numbers exactly, and counted rows with no weights."""
    encoder, origin = content["encoder"], content["origin"]
    for column in encoder["schema"]["columns"]:
        order = {True: "%d/%m/%Y", False: "%m/%d/%Y", None: ""}[column.pop("day_first")]
        column |= {
            "direction": 0,
            "boolean": False,
            "pooled": False,
            "idle": False,
            "unit": "",
            "date_format": order,
            "first_year": 1969,
            "zoned": None,
        }
    choices = dict.fromkeys(("categorical", "decimal", "date_order")) | {"keep_identifiers": False}
    encoder["schema"] |= {"choices": choices, "width": 0}
    encoder |= {"single": np.zeros(len(encoder["fill"]), bool), "anomalous_blank": True}
    origin["prior"] = origin["class_rows"] / origin["class_rows"].sum()
    content["expectations"] |= {"is_guessing": False, "answers": None, "leaks": []}
    if profile := content["expectations"]["profile"]:
        peaks = np.full(len(encoder["fill"]), profile["rows"], np.int64)
        profile |= {"single": encoder["single"], "peaks": peaks}
    surrogate = content.pop("digest")
    content["surrogate"] = surrogate and surrogate | {"counted": "training row", "answers": None}
    return content | _as_plugins(encoder)


def _as_plugins(encoder: Content) -> Content:
    """Format 2 had no encoders: each encoded column had a role, and perhaps a look-up table."""
    sources, all_roles, all_details, lookups = (
        encoder.pop(key) for key in ("sources", "roles", "details", "lookups")
    )
    names, features = ["number", "date", "one-hot", "target"], []
    columns = [each for each in encoder["schema"]["columns"] if each["kind"] != "left out"]
    for at, column in enumerate(columns):
        own = slice(*np.searchsorted(sources, [at, at + 1]))
        roles, details, size = all_roles[own], all_details[own], len(column["categories"]) + 1
        name, fields = "number", {}
        if roles[0] == _TIME:
            ends = {"earliest": float(encoder["low"][at]), "latest": float(encoder["high"][at])}
            calendar = {"period": int(details[0]) * 86_400, "parts": roles[roles > _TIME] - _MONTH}
            name, fields = "date", ends | calendar
        elif roles[0] == _INDICATOR:
            name, fields = "one-hot", {"codes": details}
        elif roles[0] in (_CLASS_RATE, _FREQUENCY):
            values, lookups = np.split(lookups, [size * len(roles)])
            rates = {"sets": details[roles == _CLASS_RATE], "values": values.reshape(-1, size).T}
            name, fields = "target", rates
        flags = {"chosen": False, "flags_gaps": bool(roles[-1] == _MISSING)}
        state = {"version": 1, "fields": fields}
        features.append({"encoder": names.index(name), **flags, "state": state})
    origin = {"options": {}, "distribution": "covering", "version": "0.1.0"}
    return {"encoders": [{"name": name, **origin} for name in names], "features": features}


def _one_hot_encoder(old: Content) -> Content:
    """Format 1 gave every text value an indicator, and a missing number only its median."""
    pairs = list(zip(old["names"], old["categories"], strict=True))
    sizes = [len(categories) for _, categories in pairs]
    sources = np.repeat(np.arange(len(pairs), dtype=np.int32), np.maximum(sizes, 1))
    gaps = ["", "?", "na", "n/a", "nan", "null", "#n/a", "<na>", "\\n"]
    schema = {
        "columns": [
            {
                "name": name,
                "kind": "category" if known else "number",
                "categories": known,
                "day_first": None,
                "may_drift": False,
            }
            for name, known in pairs
        ],
        "named": old["named"],
        "decimal": ".",
        "grouped": False,
        "category_gaps": gaps,
        "measurement_gaps": [*gaps, "none", "missing", "-", "--", ".", "\u2013", "\u2014"],
    }
    return {key: old[key] for key in ("fill", "low", "high")} | {
        "schema": schema,
        "anomalous": np.array(
            [at == size for size in sizes if size for at in range(size + 1)], bool
        ),
        "anomalous_gaps": np.zeros(len(pairs), bool),
        "sources": sources,
        "roles": np.where(sizes, _INDICATOR, _NUMBER).astype(np.int32)[sources],
        "details": (np.arange(len(sources)) - np.searchsorted(sources, sources)).astype(np.int32),
        "offset": old["offset"][sources],
        "scale": old["scale"][sources],
        "lookups": np.empty(0),
    }


def _typed_options(kind: str, part: Content) -> Content:
    name, _, text = part.pop("spec").partition(":")
    try:
        options = read_options(registry().find(kind, name).part, text)
    except OptionError:
        if any(entry.part.name == name for entry in registry().entries):
            raise
        options = {}  # loading goes on to name the plugin that is missing
    return part | {"name": name, "options": options}


_STEPS: list[Callable[[Content], Content]] = [_from_format_1, _from_format_2]
