"""Encoded columns and shapes, back in the user's names and units."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import attrs
import numpy as np

from covering_core.data.encoding import MISSING, Encoder
from covering_core.interfaces.shapes import Bounds, Shape, Spans
from covering_core.support.arrays import LARGEST, Array, first_float
from covering_core.support.messages import listing

_ANYWHERE: Spans = [(-math.inf, math.inf)]


def rounded(value: float) -> str:
    """A number for reading, not for testing against."""
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e15 else f"{value + 0.0:.4g}"


def _exact(value: float) -> str:
    return repr(value + 0.0).removesuffix(".0")


@attrs.frozen(eq=False)
class ViewWording:
    """Words for the encoded ``columns`` that one tree sees."""

    encoder: Encoder
    columns: Array

    def source(self, column: int) -> int:
        return int(self.encoder.sources[self.columns[column]])

    def category(self, column: int) -> str | None:
        """The value of a text column that this column indicates; None for a number."""
        source = self.source(column)
        known = self.encoder.categories[source]
        if not known:
            return None
        text = known[self.columns[column] - self.encoder.starts[source]]
        return "missing" if text == MISSING else text

    def name(self, column: int) -> str:
        name, category = self.encoder.names[self.source(column)], self.category(column)
        return name if category is None else f"[{name} is {category}]"

    def length(self, column: int, value: float) -> float:
        return float(value) * float(self.encoder.scale[self.source(column)])

    def position(self, column: int, value: float) -> float:
        return self.length(column, value) + float(self.encoder.offset[self.source(column)])

    def conditions(self, chains: Sequence[Sequence[Shape]]) -> list[list[str]]:
        """For each region, given as its shape and then its ancestors', what holds inside it."""
        merged = [_merged(chain) for chain in chains]
        originals = self._in_original_units([bounds for bounds, _ in merged])
        conditions = []
        for chain, (bounds, others), spans in zip(chains, merged, originals, strict=True):
            phrases = list(self._span_phrases(spans, exact=bounds.exact))
            if others and others[0] is chain[0]:
                phrases.append(others.pop(0).describe(self))
            if others:
                phrases.append(
                    f"within its {len(others)} enclosing region{'s' * (len(others) > 1)}"
                )
            conditions.append(phrases or ["any row"])
        return conditions

    def _in_original_units(self, regions: list[Bounds]) -> list[dict[int, Spans]]:
        """The first and last original floats that encode into each span, so that text is exact."""
        flat = [
            (column, *span)
            for bounds in regions
            for column, spans in bounds.spans.items()
            for span in spans
        ]
        if not flat:
            return [{} for _ in regions]
        columns, low, high = map(np.array, zip(*flat, strict=True))
        sources = self.encoder.sources[self.columns[columns]]
        first = first_float(lambda X: self.encoder.scaled(X, sources) >= low, low.shape)
        past = first_float(lambda X: self.encoder.scaled(X, sources) > high, low.shape)
        ends = zip(first.tolist(), np.nextafter(past, -np.inf).tolist(), strict=True)
        return [
            {column: [next(ends) for _ in spans] for column, spans in bounds.spans.items()}
            for bounds in regions
        ]

    def _span_phrases(self, spans: dict[int, Spans], *, exact: bool) -> Iterable[str]:
        excluded = defaultdict(list)
        settled = set()
        for column, allowed in sorted(spans.items()):
            source, category = self.source(column), self.category(column)
            name = self.encoder.names[source]
            if category is None:
                if not exact:
                    allowed = _as_seen(allowed, self.encoder.low[source], self.encoder.high[source])
                if phrase := " or ".join(_interval(name, *span, exact) for span in allowed):
                    yield f"({phrase})" if len(allowed) > 1 else phrase
            elif not _overlap(allowed, [(0, 0)]):
                settled.add(name)
                yield f"{name} is {category}"
            elif not _overlap(allowed, [(1, 1)]):
                excluded[name].append(category)
        for name, categories in excluded.items():
            if name not in settled:
                yield f"{name} is not {listing(categories, len(categories))}"


def _merged(chain: Sequence[Shape]) -> tuple[Bounds, list[Shape]]:
    """The limits that the shapes put on single columns together, and the shapes that do more."""
    spans: dict[int, Spans] = {}
    exact, others = True, []
    for shape in chain:
        if (bounds := shape.bounds()) is None:
            others.append(shape)
            continue
        exact &= bounds.exact
        for column, allowed in bounds.spans.items():
            spans[column] = _overlap(spans.get(column, _ANYWHERE), allowed)
    return Bounds(spans, exact), others


def _overlap(first: Spans, second: Spans) -> Spans:
    pairs = ((max(a, c), min(b, d)) for a, b in first for c, d in second)
    return [(low, high) for low, high in pairs if low <= high]


def _as_seen(spans: Spans, least: float, most: float) -> Spans:
    """Drop the spans and the bounds that lie beyond every training value."""
    seen = [span for span in spans if span[0] <= most and span[1] >= least] or spans
    return [
        (low if low > least else -math.inf, high if high < most else math.inf) for low, high in seen
    ]


def _interval(name: str, low: float, high: float, exact: bool) -> str:
    if exact and low == high:
        return f"{name} = {_exact(low)}"

    def bound(value: float, outwards: float) -> tuple[str, str]:
        """``x <= 0.29999999999999993`` reads better as ``x < 0.3``, and means the same."""
        if not exact:
            return "<=", rounded(value)
        forms = ("<=", _exact(value)), ("<", _exact(math.nextafter(value, outwards)))
        return min(forms, key=lambda form: len(form[1]))

    below = "{1} {0} ".format(*bound(low, -math.inf)) if low > -LARGEST else ""
    above = " {} {}".format(*bound(high, math.inf)) if high < LARGEST else ""
    return f"{below}{name}{above}" if below or above else ""
