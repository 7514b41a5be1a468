"""Earlier model formats as today's. Each step turns the content of one format into the next."""

from collections.abc import Callable
from typing import Any

import numpy as np

from covering_core.interfaces.training import Role
from covering_core.parts.options import read_options
from covering_core.parts.registry import registry
from covering_core.support.errors import OptionError

Content = dict[str, Any]
"""A file's JSON, with its arrays in place."""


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
    return content


def _from_format_2(content: Content) -> Content:
    """Format 2 named every value, compared numbers exactly, and counted rows with no weights."""
    encoder, origin = content["encoder"], content["origin"]
    for column in encoder["schema"]["columns"]:
        column["pooled"] = False
    encoder |= {"single": np.zeros(len(encoder["fill"]), bool), "anomalous_blank": True}
    origin["prior"] = origin["class_rows"] / origin["class_rows"].sum()
    if profile := content["expectations"]["profile"]:
        peaks = np.full(len(encoder["fill"]), profile["rows"], np.int64)
        profile |= {"single": encoder["single"], "peaks": peaks}
    return content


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
        "roles": np.where(sizes, Role.INDICATOR, Role.NUMBER).astype(np.int32)[sources],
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
