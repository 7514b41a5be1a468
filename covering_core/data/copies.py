"""Telling the copies of a row from rows that are equal by chance.

New rows will equal training rows as often as those equal each other by chance, so such rows are
independent. Copies are not: one that is held out has been learned from all the same.
"""

import numpy as np

from covering_core.support.arrays import Array, Bools, Floats, Ints, even_sample
from covering_core.support.duplicates import first_copies

_FEW_POSSIBLE_ROWS, _MANY_TIMES = 30, 10
"""So few distinct rows, so many times each, are a list of what is possible and no sample of it."""
_UNLIKELY = 0.05
"""The twins that chance is expected to give a row, under which those that it has are copies."""
_MOST_DISAGREEING = 0.1
"""Copies share a label. If more of them do not, the columns go together, and chance is likelier."""
_FEWEST_SINGLES = 0.25
"""Of the single rows that chance would leave a class. With fewer, they were copied."""
_SAMPLE_ROWS, _PROBES = 4096, 48


def find_copies(values: Array, y: Ints, threads: int = 1) -> tuple[Ints, Ints] | None:
    """For each row, the first that it is a copy of, and the first that must share its fold.

    Those differ for equal rows of two labels, which would tell against each other where the equal
    rows of one label are gone. None if no rows hang together.
    """
    own = np.arange(len(y), dtype=np.int32)
    equal = first_copies(np.require(values, np.float64, ("C", "A", "W")), threads)
    n_distinct = np.count_nonzero(equal == own)
    if n_distinct == len(y) or n_distinct <= min(_FEW_POSSIBLE_ROWS, len(y) / _MANY_TIMES):
        return None
    twins = first_copies(np.stack([equal, y], axis=1), threads)
    sizes = np.bincount(twins, minlength=len(y))
    repeated = np.flatnonzero(sizes > 1)
    if not repeated.size:  # as in a table of counts, or one whose duplicates were dropped
        return own, equal
    copied = _are_copies(values, y, equal, sizes)
    if not copied.any():
        return None
    is_tied = np.isin(equal, equal[repeated[copied]])
    return np.where(is_tied, twins, own), np.where(is_tied, equal, own)


def _are_copies(values: Array, y: Ints, equal: Ints, sizes: Array) -> Bools:
    """For each row that repeats, whether it was copied.

    ``equal`` is each row's first with the same cells. ``sizes`` has, at the first of the rows that
    are alike in cells and label, their number.
    """
    repeated, n_equal = np.flatnonzero(sizes > 1), np.bincount(equal, minlength=len(y))
    is_torn = np.bincount(equal, y != y[equal], len(y))[equal] > 0  # its cells have several labels
    drawn = np.flatnonzero(n_equal)
    drawn = drawn[even_sample(len(drawn), _SAMPLE_ROWS)]
    sample = _comparable(values[even_sample(len(y), _SAMPLE_ROWS)])
    expected, usual = (
        len(y) * _chances(values, rows, n_equal[equal[rows]] / len(y), sample)
        for rows in (repeated, drawn)
    )
    torn = is_torn[repeated[expected < _UNLIKELY]]
    if torn.sum() > _MOST_DISAGREEING * len(torn) + 1:
        return np.zeros(len(repeated), bool)

    # A twin by chance has the same label as often as its class is common, or more if few are torn.
    class_shares = np.bincount(y[sizes > 0]) / np.count_nonzero(sizes)
    never_torn = 1 - is_torn[drawn].sum() / (1 - _single_share(usual)).sum()
    same_label = np.maximum(class_shares, never_torn)[y[repeated]]
    expected *= same_label
    oversampled = _oversampled(y[sizes == 1], y[repeated], expected)
    multiplied = oversampled[y[repeated]] | _is_multiplied(sizes)

    probes = np.flatnonzero(expected < _UNLIKELY)
    probes = probes[even_sample(len(probes), _PROBES)]
    by_neighbours = _twins_by_neighbours(values[repeated[probes]], values[drawn], len(y))
    if (by_neighbours * same_label[probes]).sum() >= _UNLIKELY * len(probes):
        return multiplied
    # The unlikely rows show how common copies are. A twin is whichever of the two is likelier.
    are_repeated = sizes[drawn[usual < _UNLIKELY]] > 1
    copy_rate = are_repeated.sum() / (len(are_repeated) + 1 / _UNLIKELY)
    return np.asarray(multiplied | (expected < max(copy_rate, _UNLIKELY)))


def _comparable(values: Array) -> Floats:
    return np.where(np.isnan(values), np.inf, values)


def _chances(values: Array, rows: Array, shares: Floats, sample: Floats) -> Floats:
    """The chance of each of these rows, were its cells drawn one by one from the sample's.

    A cell that the sample missed is at least as common as its row, whose ``shares`` these are.
    """
    chances = np.ones(len(rows))
    for at in range(values.shape[1]):
        likely = np.flatnonzero(chances * len(values) >= _UNLIKELY)
        if not likely.size:
            break
        known, counts = np.unique(sample[:, at], return_counts=True)
        cells = _comparable(values[rows[likely], at])
        places = np.searchsorted(known[:-1], cells)
        n_equal = counts[places] * (known[places] == cells)
        chances[likely] *= np.maximum(n_equal / len(sample), shares[likely])
    return chances


def _twins_by_neighbours(probes: Floats, sample: Floats, n_rows: int) -> Floats:
    """The twins that chance gives these rows, judged by the rows that differ in just one cell.

    Unlike ``_chances``, this allows for columns that go together, but is right only in the mean.
    """
    twins, columns = [], np.ascontiguousarray(_comparable(sample).T)
    for row in _comparable(probes):
        differs = columns != row[:, None]
        n_differing = differs.sum(axis=1, dtype=np.int32)
        odds = (n_differing / np.maximum(len(sample) - n_differing - 1, 1e-9)).sum()
        n_neighbours = np.count_nonzero(differs.sum(axis=0, dtype=np.uint16) == 1)
        twins.append(min(1.0, n_neighbours * n_rows / len(sample) / max(odds, 1)))
    return np.array(twins)


def _single_share(expected: Floats) -> Floats:
    """Of the rows that occur, and are expected so often, the share that occurs once (Poisson)."""
    rates = expected.clip(1e-9, 100)
    return np.asarray(rates / np.expm1(rates))


def _oversampled(singles: Ints, repeated: Ints, expected: Floats) -> Bools:
    """Which classes lack single rows, given the classes of the single and the repeated ones.

    If the largest class lacks them too, it is the ``expected`` twins that are too few.
    """
    n_classes = max(singles.max(initial=0), repeated.max()) + 1
    found = np.bincount(singles, minlength=n_classes)
    due = found + np.bincount(repeated, _single_share(expected), n_classes)
    largest = (found + np.bincount(repeated, minlength=n_classes)).argmax()
    lacking = found < np.minimum(_FEWEST_SINGLES * due, due - 2.5 * np.sqrt(due))
    return np.asarray(lacking & (found[largest] >= 2 * _FEWEST_SINGLES * due[largest]))


def _is_multiplied(sizes: Array) -> bool:
    """Whether rows come just so many times, and seldom once.

    Chance never gives such a peak: whatever rows are drawn from, the number that come ``k`` times,
    times ``k!``, is log-convex in ``k``.
    """
    counts = np.bincount(sizes.clip(max=_MANY_TIMES + 2), minlength=_MANY_TIMES + 3)[1:-1]
    fewer, own, more = counts[:-2] + 2, counts[1:-1], counts[2:] + 2
    return bool(((own > 3 * np.sqrt(fewer * more)) & (counts[0] < _FEWEST_SINGLES * own)).any())
