"""Fitting the surrogate tree of a vote, on the training rows."""

import numpy as np

from covering_core.data.dataset import Dataset
from covering_core.interfaces.capabilities import HasImportances
from covering_core.model.background import background_rows
from covering_core.model.fitted import Model
from covering_core.model.rule_tree import short_rules
from covering_core.model.surrogate import Conditions, Surrogate
from covering_core.parts.contracts import call, checked
from covering_core.support.arrays import Array, Floats, even_sample

_COUNTED_ROWS, _SHAPING_ROWS, _ASKED_ROWS = 100_000, 6000, 2000
_RULE_FEATURES, _FEW_ROWS, _PARTS = 16, 600, 100
_ROWS_A_RULE, _RULES, _MOST_RULES = 700, (6, 16), 100
"""Few and large rules, so that their precision can be measured; more among many classes."""
MOST_PLAYERS = 256
"""The most features that are credited, since a walk costs the square of their number."""
_WALK_STEPS, _WALKS = 16_000, (16, 256)
_NEARNESS_FEATURES, _SCATTER = 64, (5**0.5 - 1) / 2


def fit_surrogate(model: Model, rows: Dataset, threads: int) -> Surrogate:
    """Rules that are shaped on a third of the rows and tested on the rest, and a background."""
    rng, n_classes = np.random.default_rng([model.origin.seed, 1]), len(model.classes)
    table, counted = rows.table, np.arange(len(rows))[rows.design.sample(_COUNTED_ROWS)]
    y, luck = rows.design.y[counted], rows.design.take(counted).folds(_PARTS, rng)
    luck = luck * _SCATTER % 1  # in order, the first parts of a small table would be one class's
    share = min(1 / 3 if len(y) > _FEW_ROWS else 2 / 3, _SHAPING_ROWS / len(y))
    shaping = luck <= np.quantile(luck, share, method="lower")
    features = leading_features(model, _RULE_FEATURES, 3 * _RULE_FEATURES).tolist()
    features = [at for each in features for at in model.encoder.shown(each)]
    cells = {at: table.values[:, at][counted].astype(np.float64) for at in features}
    most = min(max(np.clip(len(y) // _ROWS_A_RULE, *_RULES), 3 * n_classes), _MOST_RULES)
    columns = {at: (table.schema.features[at], cells[at][shaping]) for at in features}
    rules = short_rules(columns, y[shaping], int(most))

    places = _places(rules, cells)
    counts = np.bincount(places * n_classes + y, minlength=len(rules) * n_classes)
    counts = counts.reshape(len(rules), n_classes)
    labels = _labels(counts, model)
    asked = even_sample(len(y), _ASKED_ROWS)
    answers = voted = model.labels_of(model.votes(some := table.take(counted[asked]), threads))
    if not model.recipe.rejection.follows_nearest:
        answers = model.predict(some, np.arange(n_classes + 1), threads)
    cells_of_answers = places[asked] * (n_classes + 1) + answers

    def tally(places: Array, classes: Array) -> Array:
        hits = places[classes == labels[places]]
        return np.stack(
            [np.bincount(each, minlength=len(rules)) for each in (places, hits)], axis=1
        )

    has_gaps = np.zeros(table.values.shape[1], bool)
    has_gaps[features] = [np.isnan(cells[at]).any() for at in features]
    n_walks = int(np.clip(_WALK_STEPS // min(len(has_gaps), MOST_PLAYERS), *_WALKS))
    leading = leading_features(model, _NEARNESS_FEATURES, _NEARNESS_FEATURES)
    return Surrogate(
        rules=tuple(rules),
        labels=labels,
        counts=counts,
        tested=tally(places[~shaping], y[~shaping]),
        asked=tally(places[asked], voted),
        answers=np.bincount(cells_of_answers, None, counts.size + len(rules)).reshape(
            len(rules), -1
        ),
        has_gaps=has_gaps,
        background=background_rows(rows, model.encoder, leading, n_walks),
    )


def stated_importances(model: Model) -> Floats | None:
    """Each feature's importance by the voters' own account, if they give one."""
    cover, encoder = model.recipe.cover, model.encoder
    totals = np.zeros(len(encoder.names))
    for member in model.committee.members:
        if not isinstance(member.tree, HasImportances):
            return None
        found = call(cover, member.tree.importances, len(member.columns))
        found = checked(cover, "importances", found, "f", member.columns.shape, (0, np.inf))
        totals += np.bincount(encoder.sources[member.columns], found, len(totals))
    return totals


def leading_features(model: Model, most: int, most_unranked: int) -> Array:
    """The features that the voters rely on most; or if they do not say, an even sample."""
    stated, everyone = stated_importances(model), np.arange(len(model.encoder.names))
    if stated is None:
        return everyone[even_sample(len(everyone), most_unranked)]
    return np.sort(np.argsort(-stated, kind="stable")[:most])


def _places(rules: list[Conditions], cells: dict[int, Floats]) -> Array:
    """Each row's rule, by the very conditions that are printed."""
    holds = {each: each.holds(cells[each.feature]) for each in {c for rule in rules for c in rule}}
    places = np.zeros(len(next(iter(cells.values()))), np.intp)
    for number, rule in enumerate(rules[1:], 1):
        places += number * np.logical_and.reduce([holds[each] for each in rule])
    return places


def _labels(counts: Array, model: Model) -> Array:
    """Each rule's likeliest class. A class with no rule takes the spare one where it is densest."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    labels, overall = model.labels_of(shares), counts.sum(axis=0) / counts.sum()
    for code in np.argsort(-overall, kind="stable")[: len(labels)]:
        is_spare = np.bincount(labels)[labels] > 1
        density = shares[:, code] * is_spare
        if code not in labels and density.max() > 1.5 * overall[code]:
            labels[density.argmax()] = code
    return labels
