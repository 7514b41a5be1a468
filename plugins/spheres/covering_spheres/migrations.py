"""The fields that earlier versions of the two voters saved, as those of the next version."""

from typing import Any

import numpy as np

Fields = dict[str, Any]

_TREE_FIELDS_OF_FOREST_1 = {
    **{name: name for name in ("units", "node_starts", "terms", "counts", "shrinkage", "gains")},
    **{name: name for name in ("tree_weights", "power", "floor")},
    "max_terms": "n_terms",
    "n_terms": "widths",
    "squared_radii": "radii",
}


def from_forest_1(fields: Fields) -> Fields:
    return {
        "trees": {name: fields[old] for name, old in _TREE_FIELDS_OF_FOREST_1.items()},
        "neighbour_weight": fields["neighbour_weight"],
        "neighbours": fields["memory"],
        "strangeness": None,
        "neighbour_novelty": {"envelope": fields["envelope"], "threshold": fields["reach"]},
        "n_conflicts": fields["n_conflicts"],
    }


def from_forest_2(fields: Fields) -> Fields:
    """This and the next give a voter the constants that it was fitted under."""
    index, weight, novelty = map(
        fields.pop, ("neighbours", "neighbour_weight", "neighbour_novelty")
    )
    _complete_index(index)
    novelty = novelty or {"envelope": None, "threshold": 1.0}
    fields["remembered"] = index and {"index": index, "weight": weight, **novelty}
    _complete_novelty(fields["strangeness"])
    return fields | {"calibration": None}


def from_mixture_1(fields: Fields) -> Fields:
    _complete_novelty(fields["strangeness"])
    if boosted := fields["boosted"]:
        boosted["score_limits"] = np.full(len(boosted["columns"]), 2.5)
    return fields | {"start": None, "calibration": None, "forest_floor": 1e-3}


def _complete_index(index: Fields | None) -> None:
    if index:
        index["groups_searched"] = 4


def _complete_novelty(novelty: Fields | None) -> None:
    if not novelty:
        return
    reference, scales = novelty["reference"], novelty["scales"]
    reference["distance_limit"], reference["marginals"]["beyond_range"] = 1.5, 50.0
    for balls in reference["balls"], reference["whitened_balls"]:
        _complete_index(balls and balls["centres"])
    for scale in scales.values():
        scale["tail_weight"] = 4.0
    novelty["columns"], reference["texts"] = None, []
    scales |= {"text": None, "doubt_share": 0.55, "most_doubt": 0.25}
    scales |= {"rarity_handicap": 2.0, "discord_handicap": 1.3}
