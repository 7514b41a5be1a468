"""A tree's regions as rules, which are exact: another program can evaluate their JSON."""

from collections import defaultdict
from typing import Any

import attrs

from covering_core.data.schema import CATEGORY
from covering_core.explaining.rules import Rule, RuleSet, counted
from covering_core.interfaces.shapes import Shape
from covering_core.interfaces.training import Role
from covering_core.model.description import FeatureDescription, describe_feature
from covering_core.model.fitted import Model


@attrs.frozen(eq=False, kw_only=True)
class RegionRule(Rule):
    children: int
    """The number of smaller regions inside it that take precedence."""
    chain: tuple[tuple[int, Shape], ...]
    """The region's number and shape, then each ancestor's."""
    surface: int | None
    """The union of adjacent regions that it is part of, where the cover unites them."""

    def lines(self, most: int | None = None) -> list[str]:
        unless = f"unless a smaller region holds the row ({self.children} start inside it)"
        return super().lines(most) + [unless] * bool(self.children)

    def to_json(self) -> dict[str, Any]:
        (_, shape), *ancestors = self.chain
        within = [region for region, _ in ancestors]
        return super().to_json() | {
            "surface": self.surface,
            "shape": shape.to_json(),
            "within": within,
        }


@attrs.frozen(eq=False, kw_only=True)
class RegionRules(RuleSet):
    rules: tuple[RegionRule, ...]
    _model: Model = attrs.field(repr=False)
    is_summary = False

    def __str__(self) -> str:
        if self.rules[0].surface is None:
            return super().__str__()
        unions, blocks = defaultdict(list), [self.title]
        for rule in self.rules:
            unions[rule.surface or 0].append(rule)
        for at, rules in sorted(unions.items(), key=lambda pair: -sum(r.support for r in pair[1])):
            rows = counted(sum(rule.support for rule in rules))
            heading = f"Hypersurface {at + 1}: {rules[0].label}, {rows} in these cells"
            blocks.append("\n".join([heading, *map(str, rules)]).replace("\n", "\n  "))
        return "\n\n".join(blocks)

    def to_json(self) -> dict[str, Any]:
        encoder, committee = self._model.encoder, self._model.committee
        ranks = committee.lone_tree.precedence() if committee.lone_tree else None
        ancestors = {str(at): s.to_json() for rule in self.rules for at, s in rule.chain[1:]}
        found = super().to_json()
        for rule in found["rules"]:
            rule["precedence"] = None if ranks is None else int(ranks[rule["region"]])
        return found | {
            "encoding": [_json(describe_feature(encoder, at)) for at in range(len(encoder.names))],
            "views": [{"columns": committee.members[0].columns.tolist(), "ancestors": ancestors}],
        }


def _json(feature: FeatureDescription) -> dict[str, Any]:
    """A feature's encoding. Beyond categories and numbers, it has the encoder's plain fields."""
    head: dict[str, Any] = {"name": feature.name, "encoder": feature.encoder.name}
    if feature.kind == CATEGORY and feature.table is not None:
        names = [*feature.categories, None]
        head["fill"], (*values, other) = names[int(feature.fill)], feature.table.tolist()
        if all(output.role == Role.INDICATOR for output in feature.outputs):
            return head | {"categories": [names[at] for at in feature.table.argmax(axis=0)]}
        known = dict(zip(feature.categories, values, strict=True))
        closed = bool(feature.uncovered_values[-1])
        return head | {"values": known, "other": other, "other_is_uncovered": closed}
    units = zip(feature.outputs, feature.offset.tolist(), feature.scale.tolist(), strict=True)
    first, *others = [
        {"part": output.name.removesuffix(f" of {feature.name}"), "offset": offset, "scale": scale}
        for output, offset, scale in units
    ][: len(feature.outputs) - feature.flags_gaps]
    state = attrs.asdict(feature.encoding, filter=lambda _, v: isinstance(v, int | float | str))
    rest = {"calendar" if feature.kind == "date" else "further": others}
    return state | head | first | rest | {"fill": feature.fill, "missing": feature.flags_gaps}
