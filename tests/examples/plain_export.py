"""An exporter's work from a description alone: the boosted trees of ``spheres``, in numpy."""

import numpy as np


def encoded(description, columns):
    """From a list of cells for each feature, with None for a gap and dates in seconds."""
    parts = []
    for feature in description.features:
        cells = columns[feature.name]
        gaps = np.array([cell is None for cell in cells])
        if feature.table is not None:
            codes = {name: at for at, name in enumerate(feature.categories)} | {None: feature.fill}
            parts.append(feature.table[[int(codes.get(cell, -1)) for cell in cells]])
            continue
        values = np.array([feature.fill if cell is None else cell for cell in cells])
        values = values.astype(np.float32 if feature.float32 else float).astype(float)
        outputs = np.c_[feature.encoding.encode(values), gaps][:, : len(feature.outputs)]
        parts.append((outputs - feature.offset) / feature.scale)
    return np.hstack(parts)


def boosted_probabilities(voter, X):
    trees = voter.boosted
    raw = ((X[:, trees.columns] - trees.offsets) * trees.factors).astype(np.float32)
    scores = raw * trees.score_factors
    scores = scores / np.sqrt(1 + (scores / trees.score_limits) ** 2)
    is_missing = (trees.gap_features >= 0) & (X[:, trees.columns[trees.gap_features]] == 1)
    raw = np.where(is_missing, -np.inf, raw)
    total = np.tile(trees.prior.astype(float), (len(X), 1))
    for tree, values in enumerate(trees.values):
        leaves = 0
        for level, n_terms in enumerate(trees.n_terms[tree]):
            features, centre = trees.features[tree, level], trees.centres[tree, level]
            if n_terms == 0:
                tested = raw[:, features[0]]
            elif n_terms <= len(features):
                tested = ((scores[:, features[:n_terms]] - centre[:n_terms]) ** 2).sum(axis=1)
            leaves = leaves + (tested > trees.limits[tree, level]) * 2**level
        total += values[:, leaves].T
    for table in trees.tables:
        cells = ((raw[:, table.features] > table.limits) @ table.strides).astype(int)
        total += table.values.take(cells, axis=1, mode="clip").T
    odds = np.exp(np.c_[np.zeros((len(X), int(total.shape[1] == 1))), total])
    shares = odds / odds.sum(axis=1, keepdims=True)
    if voter.calibration:
        shares = shares**voter.calibration.slope * voter.calibration.factors
    return shares / shares.sum(axis=1, keepdims=True)
