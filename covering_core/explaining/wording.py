"""Encoded columns and shapes, back in the user's names and units."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import attrs
import numpy as np

from covering_core.data.encoding import MISSING, Encoder
from covering_core.interfaces.shapes import Ball, Box, Shape
from covering_core.support.arrays import LARGEST, Array, Floats, first_float
from covering_core.support.errors import listing

Spans = list[tuple[float, float]]
"""Closed intervals of one column, ascending."""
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
        boxes = [chain[0] for chain in chains if isinstance(chain[0], Box)]
        bounds = iter(self._original_bounds(boxes))
        return [
            self._conditions(chain, next(bounds) if isinstance(chain[0], Box) else None)
            for chain in chains
        ]

    def _original_bounds(self, boxes: list[Box]) -> Floats:
        """The first and last original floats that encode into each box, so that text is exact."""
        if not boxes:
            return np.empty(0)
        sources = self.encoder.sources[self.columns]
        low, high = np.array([box.low for box in boxes]), np.array([box.high for box in boxes])
        first = first_float(lambda X: self.encoder.scaled(X, sources) >= low, low.shape)
        past = first_float(lambda X: self.encoder.scaled(X, sources) > high, low.shape)
        return np.stack([first, np.nextafter(past, -np.inf)], axis=2)

    def _conditions(self, chain: Sequence[Shape], box_bounds: Floats | None) -> list[str]:
        spans: dict[int, Spans] = defaultdict(lambda: _ANYWHERE)
        phrases, enclosing = [], 0
        if box_bounds is not None:
            spans.update({at: [(low, high)] for at, (low, high) in enumerate(box_bounds.tolist())})
        for depth, shape in enumerate(chain):
            if isinstance(shape, Ball) and len(shape.columns) == 1:
                column, centre, radius = int(shape.columns[0]), shape.centre[0], shape.radii[0]
                low, high = (self.position(column, centre + side * radius) for side in (-1, 1))
                allowed = [(low, high)] if shape.inside else [(-math.inf, low), (high, math.inf)]
                spans[column] = _overlap(spans[column], allowed)
            elif depth == 0 and box_bounds is None:
                phrases.append(shape.describe(self))
            elif depth and not (isinstance(shape, Box) and _is_implied(shape, chain[0])):
                enclosing += 1
        if enclosing:
            phrases.append(f"within its {enclosing} enclosing region{'s' * (enclosing > 1)}")
        return [*self._span_phrases(spans, exact=box_bounds is not None), *phrases] or ["any row"]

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


def _is_implied(box: Box, inner: Shape) -> bool:
    if isinstance(inner, Box):
        return bool(box.contains(np.array([inner.low, inner.high])).all())
    return bool((box.low == -LARGEST).all() and (box.high == LARGEST).all())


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
