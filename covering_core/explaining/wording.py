"""Encoded columns and shapes, back in the user's names and units."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import attrs
import numpy as np

from covering_core.data.dates import DAY, EARLIEST, LATEST
from covering_core.data.schema import CATEGORY, DATE, Column
from covering_core.data.table import Table
from covering_core.encoding.table_encoder import TableEncoder
from covering_core.interfaces.encoder import Output
from covering_core.interfaces.shapes import Bounds, Shape, Spans
from covering_core.support.arrays import LARGEST, Array, Bools, first_float
from covering_core.support.messages import listing, rounded

_ANYWHERE: Spans = [(-math.inf, math.inf)]
_MOST_VALUES = 8
"""The values of a text column that a rounded rule lists. An exact one lists them all."""


def cell_text(cell: float | str) -> str:
    """A cell exactly, as it would be typed."""
    return cell if isinstance(cell, str) else _exact(cell)


def cell_phrase(table: Table, row: int, feature: int) -> str:
    """A row's cell, with its column's name."""
    name, cell = table.schema.names[feature], table.cell(row, feature)
    if cell is None:
        return f"{name} is missing"
    return f"{name} = {cell}" if isinstance(cell, str) else f"{name} = {cell + 0.0:.10g}"


def _exact(value: float) -> str:
    return repr(value + 0.0).removesuffix(".0")


@attrs.frozen(eq=False)
class ViewWording:
    """Words for the encoded ``columns`` that one tree sees."""

    encoder: TableEncoder
    columns: Array

    def name(self, column: int) -> str:
        encoded = self.columns[column]
        name, own = self.encoder.outputs[encoded].name, self._column(encoded).name
        return name if name == own else f"[{name}]"

    def _column(self, encoded: int) -> Column:
        return self.encoder.schema.features[int(self.encoder.sources[encoded])]

    def is_time(self, column: int) -> bool:
        own = self._column(self.columns[column])
        return own.is_time and own.name == self.name(column)

    def length(self, column: int, value: float) -> float:
        return float(value) * float(self.encoder.scale[self.columns[column]])

    def position(self, column: int, value: float) -> float:
        return self.length(column, value) + float(self.encoder.offset[self.columns[column]])

    def position_text(self, column: int, value: float) -> str:
        position, encoded = self.position(column, value), self.columns[column]
        if not self.is_time(column):
            return f"{position:.5g}"
        step = self._time_step(self.encoder.sources[encoded])
        return self._column(encoded).time_text(np.round(position / step) * step)

    def length_text(self, column: int, value: float) -> str:
        length = self.length(column, value)
        if not self.is_time(column):
            return f"{length:.5g}"
        is_date = self._column(self.columns[column]).kind == DATE
        return f"{rounded(length / DAY)} days" if is_date else f"{rounded(length / 3600)} hours"

    def _time_step(self, feature: int) -> int:
        """The seconds to which a feature's dates are printed: a day, unless they have a clock."""
        known = self.encoder.low[feature], self.encoder.high[feature]
        return 1 if any(each % DAY for each in known) else DAY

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
        encoded = self.columns[columns]
        first = first_float(lambda X: self.encoder.scaled(X, encoded) >= low, low.shape)
        past = first_float(lambda X: self.encoder.scaled(X, encoded) > high, low.shape)
        ends = zip(first.tolist(), np.nextafter(past, -np.inf).tolist(), strict=True)
        return [
            {column: [next(ends) for _ in spans] for column, spans in bounds.spans.items()}
            for bounds in regions
        ]

    def _span_phrases(self, spans: dict[int, Spans], *, exact: bool) -> Iterable[str]:
        by_feature: dict[int, dict[int, Spans]] = defaultdict(dict)
        for column, allowed in sorted(spans.items()):
            encoded = int(self.columns[column])
            by_feature[int(self.encoder.sources[encoded])][encoded] = allowed
        for feature, limits in by_feature.items():
            is_text = self.encoder.schema.features[feature].kind == CATEGORY
            yield from (self._text_phrases if is_text else self._measured_phrases)(
                feature, limits, exact
            )

    def _text_phrases(self, feature: int, limits: dict[int, Spans], exact: bool) -> Iterable[str]:
        """The values that all of a text feature's encoded columns allow, or those that they bar."""
        column = self.encoder.schema.features[feature]
        possible = ~self.encoder.anomalous_entries(feature)
        outputs, start = self.encoder.features[feature].by_entry, self.encoder.starts[feature]
        allowed = np.all([_within(outputs[:, at - start], limits[at]) for at in limits], axis=0)
        kept, barred = (np.flatnonzero(each & possible).tolist() for each in (allowed, ~allowed))
        unseen = len(column.categories)
        by_name = unseen in barred or (unseen not in kept and len(kept) <= len(barred))
        texts = [column.categories[at] or "missing" for at in (kept if by_name else barred)]
        values = listing(texts, len(texts) if exact else _MOST_VALUES)
        if by_name:
            yield f"{column.name} is {'one of ' * (len(texts) > 1)}{values or 'none that was seen'}"
        elif texts:
            yield f"{column.name} is not {values}"

    def _measured_phrases(
        self, feature: int, limits: dict[int, Spans], exact: bool
    ) -> Iterable[str]:
        encoder, name = self.encoder, self.encoder.names[feature]
        has_gaps, flag = encoder.features[feature].flags_gaps, encoder.columns_of(feature)[-1] + 1
        can_be_filled, can_be_missing = _within(np.arange(2), limits.pop(flag, _ANYWHERE))
        if not can_be_filled:
            yield f"{name} is missing"
            return
        for at, allowed in limits.items():
            if (output := encoder.outputs[at]).name != name:
                yield from _output_phrase(output, allowed, exact)
                continue
            if not exact:
                allowed = _as_seen(allowed, encoder.low[feature], encoder.high[feature])
            if self._column(at).is_time:
                choices = [
                    _period(self._column(at), *span, self._time_step(feature)) for span in allowed
                ]
            else:
                choices = [_interval(name, *span, exact) for span in allowed]
            if has_gaps and can_be_missing and _within(encoder.fill[feature], allowed):
                choices.append(f"{name} is missing")
            yield from _either(choices)
        if not can_be_missing:
            yield f"{name} is not missing"


def _within(values: Array, spans: Spans) -> Bools:
    inside = np.zeros(np.shape(values), bool)
    for low, high in spans:
        inside |= (low <= values) & (values <= high)
    return inside


def _either(choices: list[str]) -> Iterable[str]:
    if choices and all(choices):
        yield f"({' or '.join(choices)})" if len(choices) > 1 else choices[0]


def _output_phrase(output: Output, allowed: Spans, exact: bool) -> Iterable[str]:
    if not output.levels:
        yield from _either([_interval(f"[{output.name}]", *span, exact) for span in allowed])
        return
    held = [text for value, text in output.levels.items() if _within(np.array(value), allowed)]
    if len(held) < len(output.levels):
        is_run = len(allowed) == 1 and len(held) > 2
        yield f"the {output.name} is {f'{held[0]} to {held[-1]}' if is_run else ', '.join(held)}"


def _period(column: Column, low: float, high: float, step: int) -> str:
    least, most = (EARLIEST, LATEST) if column.kind == DATE else (0, DAY - 1)
    first, last = np.ceil(max(low, least) / step) * step, min(high, most) // step * step
    if first == last:
        return f"{column.name} = {column.time_text(first)}"
    since = f"{column.time_text(first)} <= " if low > least else ""
    until = f" <= {column.time_text(last)}" if high < most else ""
    return f"{since}{column.name}{until}" if since or until else ""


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
