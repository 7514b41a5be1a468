"""A model's regions as rules."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from covering_core.data.dates import DAY
from covering_core.data.encoding import Encoder
from covering_core.data.schema import CATEGORY, DATE
from covering_core.explaining.regions import readable_regions
from covering_core.explaining.wording import ViewWording
from covering_core.interfaces.capabilities import HasConsistentSubset, HasRegions, HasSurfaces
from covering_core.interfaces.shapes import Shape
from covering_core.interfaces.training import Role
from covering_core.interfaces.tree import CoverTree, lineage_of
from covering_core.model.fitted import Model
from covering_core.parts.contracts import broken, call
from covering_core.support.arrays import Array
from covering_core.support.errors import OptionError

SUMMARY_RULES = 20


@attrs.frozen(eq=False)
class Rule:
    """One region, in the user's names and units."""

    label: Any
    conditions: tuple[str, ...]
    counts: dict[Any, int]
    """The training rows that it decides, by class."""
    view: int
    region: int
    children: int
    """The number of smaller regions inside it that take precedence."""
    chain: tuple[tuple[int, Shape], ...]
    """The region's number and shape, then each ancestor's."""
    surface: int | None = None
    """The united region that it is part of, where the cover unites them."""

    @property
    def support(self) -> int:
        return sum(self.counts.values())

    @property
    def heading(self) -> str:
        counts = ", ".join(f"{label} {rows:,}" for label, rows in self.counts.items())
        return f"{self.label}, {_rows(self.support)}" + (f" ({counts})" if counts else "")

    def lines(self, most: int | None = None) -> list[str]:
        """The conditions, a line each; at most ``most`` of them."""
        shown = self.conditions[:most]
        lines = [f"{'and' if at else ' if'} {text}" for at, text in enumerate(shown)]
        if len(shown) < len(self.conditions):
            lines.append(f"and {len(self.conditions) - len(shown)} more conditions")
        if self.children:
            lines.append(f"unless a smaller region holds the row ({self.children} start inside it)")
        return lines

    def __str__(self) -> str:
        return "\n  ".join([self.heading, *self.lines()])

    def to_json(self) -> dict[str, Any]:
        return {
            "class": self.label,
            "support": self.support,
            "counts": {str(label): rows for label, rows in self.counts.items()},
            "conditions": list(self.conditions),
            "view": self.view,
            "region": self.region,
            "surface": self.surface,
            "shape": self.chain[0][1].to_json(),
            "within": [region for region, _ in self.chain[1:]],
        }


@attrs.frozen(eq=False)
class RuleSet:
    """Rules, best supported first. Print it, index it, or call ``to_json``."""

    rules: tuple[Rule, ...]
    total: int
    """How many labelled regions the model has."""
    is_summary: bool
    """True where many trees vote, so that no one rule decides a row."""
    _model: Model = attrs.field(repr=False)

    def __len__(self) -> int:
        return len(self.rules)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules)

    def __getitem__(self, at: int) -> Rule:
        return self.rules[at]

    def __str__(self) -> str:
        title = f"{len(self):,} of {self.total:,} regions, best supported first."
        if self.is_summary:
            title += " This is a summary: many trees vote, and no one rule decides a row."
        groups = defaultdict(list)
        for at, rule in enumerate(self.rules):
            groups[at if rule.surface is None else (rule.view, rule.surface)].append(rule)
        blocks = [title]
        for group in sorted(groups.values(), key=lambda rules: -sum(r.support for r in rules)):
            first, text = group[0], "\n".join(map(str, group))
            if first.surface is not None:
                view = f" of view {first.view + 1}" if self.is_summary else ""
                rows = _rows(sum(rule.support for rule in group))
                heading = (
                    f"Hypersurface {first.surface + 1}{view}: {first.label}, {rows} in these cells"
                )
                text = "\n  ".join([heading, *text.split("\n")])
            blocks.append(text)
        return "\n\n".join(blocks)

    def to_json(self) -> dict[str, Any]:
        """The rules exactly, with the encoding that they are to be evaluated in."""
        model, members = self._model, self._model.committee.members
        ancestors: list[dict[int, Shape]] = [{} for _ in members]
        for rule in self.rules:
            ancestors[rule.view].update(rule.chain[1:])
        ranks = {view: _precedence(members[view].tree) for view in {rule.view for rule in self}}
        return {
            "summary": self.is_summary,
            "regions": self.total,
            "classes": model.classes.tolist(),
            "encoding": [
                _encoding_json(model.encoder, at) for at in range(len(model.encoder.names))
            ],
            "views": [
                {
                    "columns": member.columns.tolist(),
                    "ancestors": {str(at): shape.to_json() for at, shape in shapes.items()},
                }
                for member, shapes in zip(members, ancestors, strict=True)
            ],
            "rules": [
                rule.to_json() | {"precedence": ranks[rule.view][rule.region]} for rule in self
            ],
        }


def _precedence(voter: Any) -> list[int | None]:
    ranks = voter.precedence() if isinstance(voter, CoverTree) else None
    return [None] * len(voter.counts) if ranks is None else list(ranks.tolist())


def _regions_of(model: Model, view: int) -> HasRegions:
    voter = model.committee.members[view].tree
    if not isinstance(voter, HasRegions):
        raise OptionError(f"the cover {model.recipe.cover.name!r} has no regions to list as rules")
    return voter


def _rows(count: int) -> str:
    return f"{count:,} training row{'s' * (count != 1)}"


def _encoding_json(encoder: Encoder, feature: int) -> dict[str, Any]:
    column, fill = encoder.schema.features[feature], float(encoder.fill[feature])
    encoded = np.arange(*encoder.starts[feature : feature + 2])
    roles = [Role(role) for role in encoder.roles[encoded]]
    if column.kind == CATEGORY:
        head = {"name": column.name, "fill": column.categories[int(fill)]}
        if set(roles) == {Role.INDICATOR}:
            return head | {"categories": [column.categories[at] for at in encoder.details[encoded]]}
        table = encoder.scaled(
            np.stack([encoder.by_entry(at) for at in encoded.tolist()], axis=1), encoded
        )
        *values, other = table.tolist()
        known = dict(zip(column.categories, values, strict=True))
        closed = bool(encoder.anomalous_entries(feature)[-1])
        return head | {"values": known, "other": other, "other_is_uncovered": closed}
    units = [
        {"offset": float(encoder.offset[at]), "scale": float(encoder.scale[at])} for at in encoded
    ]
    described = {"name": column.name, "fill": fill, **units[0], "missing": Role.MISSING in roles}
    if column.kind != DATE:
        return described
    parts = [{"part": role.name.lower(), **unit} for role, unit in zip(roles, units, strict=True)]
    calendar = [part for part in parts if part["part"] not in ("time", "missing")]
    period = int(encoder.details[encoded[0]]) * DAY
    return described | {
        "latest": float(encoder.high[feature]),
        "period": period,
        "calendar": calendar,
    }


def describe_regions(model: Model, view: int, regions: Array) -> list[Rule]:
    """These regions of one view's tree as rules."""
    member, cover = model.committee.members[view], model.recipe.cover
    tree, labels = _regions_of(model, view), model.classes.tolist()
    lineages = [lineage_of(tree.parents(), region) for region in regions.tolist()]
    numbers = sorted({number for lineage in lineages for number in lineage})
    found = call(cover, tree.shapes, np.array(numbers, np.intp))
    if len(found) != len(numbers) or not all(isinstance(shape, Shape) for shape in found):
        raise broken(cover, "shapes must return one Shape for each region")
    shapes = dict(zip(numbers, found, strict=True))
    chains = [[shapes[number] for number in lineage] for lineage in lineages]
    conditions = ViewWording.of(model, member.columns).conditions(chains)
    children = np.bincount(tree.parents() + 1, minlength=len(tree.counts) + 1)[regions + 1]
    return [
        Rule(
            labels[tree.labels()[lineage[0]]],
            tuple(conditions[at]),
            {labels[code]: rows for code, rows in tree.counts.of(lineage[0]).items()},
            view,
            lineage[0],
            int(children[at]),
            tuple(zip(lineage, chains[at], strict=True)),
        )
        for at, lineage in enumerate(lineages)
    ]


def rules_of(model: Model, top: int | None = None) -> RuleSet:
    """The ``top`` best-supported regions: by default all of one tree, or a summary of many."""
    if top is not None and top < 1:
        raise OptionError(f"top must be at least 1, got {top}")
    trees = [_regions_of(model, view) for view in range(len(model.committee.members))]
    is_summary = model.is_ensemble
    top = top or (SUMMARY_RULES if is_summary else None)
    listed = [(tree, readable_regions(tree)) for tree in trees]
    views = np.repeat(np.arange(len(trees)), [len(regions) for _, regions in listed])
    regions = np.concatenate([regions for _, regions in listed])
    support = np.concatenate([tree.counts.support[regions] for tree, regions in listed])
    order = np.argsort(-support, kind="stable")
    if is_summary and top:
        labels = np.concatenate([tree.labels()[regions] for tree, regions in listed])
        order = order[_classes_in_turn(labels[order])][: 4 * top]
    else:
        order = order[:top]
    rules = _described(model, views[order], regions[order])
    if is_summary:
        distinct: dict[Any, Rule] = {}
        for rule in rules:
            distinct.setdefault((rule.label, rule.conditions), rule)
        rules = sorted(list(distinct.values())[:top], key=lambda rule: -rule.support)
    total = sum(int((tree.labels() >= 0).sum()) for tree in trees)
    return RuleSet(tuple(rules), total, is_summary, model)


def _classes_in_turn(labels: Array) -> Array:
    """Each class's first, then each one's second, or the largest would fill a summary."""
    turns, by_class = np.empty(len(labels), np.intp), np.argsort(labels, kind="stable")
    turns[by_class] = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    return np.argsort(turns, kind="stable")


def _described(model: Model, views: Array, regions: Array) -> list[Rule]:
    """Regions of any views as rules, in the order given."""
    described: dict[int, Rule] = {}
    for view in np.unique(views).tolist():
        places, voter = np.flatnonzero(views == view), model.committee.members[view].tree
        rules = describe_regions(model, view, regions[places])
        if isinstance(voter, HasSurfaces) and (surfaces := voter.surfaces()) is not None:
            rules = [attrs.evolve(rule, surface=int(surfaces[rule.region])) for rule in rules]
        described.update(zip(places.tolist(), rules, strict=True))
    return [described[at] for at in range(len(regions))]


def consistent_subset(model: Model) -> Array:
    """The training rows, from 0, from which the same cover grows again."""
    voters = [member.tree for member in model.committee.members]
    subsets = [
        v.consistent_subset() if isinstance(v, HasConsistentSubset) else None for v in voters
    ]
    if any(subset is None for subset in subsets):
        raise OptionError(f"the cover {model.recipe.cover.name!r} has no consistent subset")
    n_rows = int(model.origin.class_rows.sum())
    if any(isinstance(v, HasRegions) and v.counts.support.sum() != n_rows for v in voters):
        raise OptionError("a model whose views draw their own rows has no consistent subset")
    rows = np.unique(np.concatenate([subset for subset in subsets if subset is not None]))
    skipped = model.origin.skipped_rows
    return np.asarray(rows + np.searchsorted(skipped - np.arange(len(skipped)), rows, side="right"))
