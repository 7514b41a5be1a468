"""From a row's cells to its decision, by the steps of a ``ModelDescription``, in traced numpy."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from covering_core import (
    Array,
    ExportError,
    FeatureDescription,
    HasCosts,
    Identity,
    ModelDescription,
    Polled,
    Reviewer,
    TracesEncoding,
    TracesReview,
    Vote,
    gather,
    heaviest,
)

STATUSES = ("covered", "fallback", "rejected")
_TRANSLATED = {"encode", "vote", "guess", "novelty", "locate", "nearest", "weigh", "review"}
_LARGEST = float(np.finfo(np.float64).max)


def require_traceable(model: ModelDescription) -> None:
    """Refuse a model with any part that does not say how it is exported, and name them all."""
    if refused := list(dict.fromkeys(_untraceable(model))):
        raise ExportError(f"this model cannot be exported, because of {'; '.join(refused)}")


def _untraceable(model: ModelDescription) -> Iterator[str]:
    if not all(_is_traced(each.tree, "vote") for own in model.partitions for each in own):
        yield f"the cover {model.cover.name!r} (choose another)"
    if not _is_traced(model.rejection, "review"):
        yield f"the strategy {model.rejection.name!r} (choose another)"
    for each in model.features:
        is_traced = type(each.encoding) is Identity or _is_traced(each.encoding, "encode")
        if each.kind == "text" or (each.table is None and not is_traced):
            cure = "leave it out, or read it as categories"
            yield f"the encoder {each.encoder.name!r} of column {each.name!r} ({cure})"


def _is_traced(part: object, method: str) -> bool:
    """A translation that it inherits does not know of the methods that it overrides."""
    for own in map(vars, type(part).__mro__):
        if f"trace_{method}" in own or own.keys() & _TRANSLATED:
            return f"trace_{method}" in own
    return False


def decisions(model: ModelDescription, cells: Array) -> Array:
    """By row: the class or -1, the status, the confidence, the novelty, and the probabilities.

    ``cells`` has NaN for a gap, and a category's position.
    """
    X, anomalies = _encoded(model, cells)
    vote = _vote(model, X, anomalies)
    assert vote.novelty is not None
    labels, strategy = _labels(model, vote.weights), model.rejection
    rows = Polled(
        X=X, weights=vote.weights, labels=labels, covered=vote.covered, novelty=vote.novelty
    )
    assert isinstance(strategy, TracesReview)
    shares = strategy.trace_review(rows, model.rejection_state)
    # The library refuses infinity with an error, which a graph cannot raise.
    answered = np.isinf(cells).sum(axis=1) == 0
    if shares is not vote.weights:
        sums = shares.sum(axis=1, keepdims=True)
        answered = answered & (sums[:, 0] > 0)
        keeps_own = isinstance(strategy, Reviewer) or any(f.direction for f in model.features)
        others = vote.weights if keeps_own else model.prior
        shares = np.where(sums > 0, shares if strategy.keeps_vote else shares / sums, others)
        labels = labels if strategy.keeps_vote else _labels(model, shares)
    confidence = np.take_along_axis(shares, labels[:, None], axis=1)
    found = np.column_stack([labels, ~vote.covered, confidence])
    fields = np.where(answered[:, None], found, [-1, STATUSES.index("rejected"), np.nan])
    return np.column_stack([fields, vote.novelty, shares])


def _labels(model: ModelDescription, probabilities: Array) -> Array:
    if isinstance(model.rejection, HasCosts):
        return model.rejection.cheapest(probabilities, model.rejection_state)
    return heaviest(probabilities, model.class_weights)


def _encoded(model: ModelDescription, cells: Array) -> tuple[Array, Array]:
    """All the columns take each step together, since a runtime pays for every operator."""
    features, gaps = model.features, np.isnan(cells)
    filled, flags = np.where(gaps, [each.fill for each in features], cells), gaps.astype(float)
    if any(single := [each.float32 and each.table is None for each in features]):
        filled = np.where(single, filled.astype(np.float32).astype(float), filled)
    anomalies = flags @ np.array([each.uncovered_gap for each in features], float)
    parts, end = [filled, flags], 2 * len(features)
    places = {at: [at] for at, each in enumerate(features) if type(each.encoding) is Identity}
    if tabled := [at for at, each in enumerate(features) if each.table is not None]:
        tables = {at: np.transpose(features[at].table) for at in tabled}  # type: ignore[arg-type]
        flagged = {at: features[at].uncovered_values[None] for at in tabled}
        entries = filled.astype(np.int64)
        anomalies = anomalies + _looked_up(flagged, entries).sum(axis=1)
        parts.append(_looked_up(tables, entries))
        for at, table in tables.items():
            places[at], end = [*range(end, end + len(table))], end + len(table)
    for at, each in enumerate(features):
        if at not in places:
            assert isinstance(each.encoding, TracesEncoding)
            parts.append(each.encoding.trace_encode(filled[:, at]))
            places[at], end = [*range(end, end + parts[-1].shape[1])], end + parts[-1].shape[1]
        places[at] += [len(features) + at] * each.flags_gaps
    if model.uncovered_blank:
        anomalies = np.maximum(anomalies, flags.min(axis=1))
    order = np.concatenate([places[at] for at in range(len(features))])
    offset, scale = np.hstack(list(map(_units, features)))
    return ((np.column_stack(parts)[:, order] - offset) / scale).clip(
        -_LARGEST, _LARGEST
    ), anomalies


def _units(feature: FeatureDescription) -> Array:
    """The offsets and the scales. A table is scaled already."""
    units = np.array([feature.offset, feature.scale])
    return units if feature.table is None else 0 * units + [[0], [1]]


def _looked_up(tables: dict[int, Array], entries: Array) -> Array:
    """Each table is outputs by entries, and its key is its feature."""
    lines = [(at, line) for at, table in tables.items() for line in table]
    starts = np.cumsum([0, *(len(line) for _, line in lines)])[:-1]
    flat = np.concatenate([line for _, line in lines], dtype=float)
    return gather(flat, entries[:, [at for at, _ in lines]] + starts)


def _vote(model: ModelDescription, X: Array, anomalies: Array) -> Vote:
    """With the best guess for an uncovered row."""
    members: Any = model.partitions
    votes = [[each.tree.trace_vote(X[:, each.columns]) for each in own] for own in members]
    judges = [vote for own in votes[: model.judging] for vote in own]
    others = [vote.weights for own in votes[model.judging :] for vote in own]
    weights, covered, novelty = judges[0]
    if len(judges) + len(others) > 1:
        quorums = [
            _sum([vote.covered.astype(float) for vote in own])
            >= max(1, math.ceil(model.quorum * len(own) - 1e-9))
            for own in votes[: model.judging]
        ]
        covered = np.column_stack(quorums).any(axis=1)
        left_out = (covered & (anomalies == 0))[:, None]
        counted = [np.where(left_out & ~v.covered[:, None], 0.0, v.weights) for v in judges]
        weights = (total := _sum(counted + others)) / total.sum(axis=1, keepdims=True)
        novelties = np.column_stack([vote.novelty for vote in judges])
        peak = np.maximum(novelties.max(axis=1), 1e-300)
        novelty = peak * np.sqrt(np.square(novelties / peak[:, None]).sum(axis=1) / len(judges))
    return Vote(weights, covered & (anomalies == 0), novelty + anomalies)


def _sum(parts: list[Array]) -> Array:
    return sum(parts[1:], parts[0])
