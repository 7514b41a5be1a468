"""A model's regions as rules."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from covering_core.explaining.clauses import literal
from covering_core.explaining.encoding_json import encoding_json
from covering_core.explaining.regions import readable_regions
from covering_core.explaining.wording import ViewWording
from covering_core.interfaces.capabilities import HasConsistentSubset, HasRegions, HasSurfaces
from covering_core.interfaces.shapes import Shape
from covering_core.interfaces.tree import CoverTree, lineage_of
from covering_core.model.fitted import Model
from covering_core.parts.contracts import broken, call
from covering_core.support.arrays import Array
from covering_core.support.errors import OptionError
from covering_core.support.messages import listing, percent
from covering_core.support.pages import render

SUMMARY_RULES = 20


@attrs.frozen(eq=False)
class Rule:
    """One region, or one rule of a summary, in the user's names and units."""

    label: Any
    conditions: tuple[str, ...]
    counts: dict[Any, int]
    """The training rows that it decides or matches, by class."""
    view: int = 0
    region: int = 0
    children: int = 0
    """The number of smaller regions inside it that take precedence."""
    chain: tuple[tuple[int, Shape], ...] = ()
    """The region's number and shape, then each ancestor's."""
    surface: int | None = None
    """The united region that it is part of, where the cover unites them."""
    sql: str | None = None
    """In a summary, the rule as a WHERE condition."""
    precision: float | None = None
    """In a summary, the share with its label among the matching rows that did not shape it."""

    @property
    def support(self) -> int:
        return sum(self.counts.values())

    @property
    def heading(self) -> str:
        counts = listing((f"{label} {rows:,}" for label, rows in self.counts.items()), 6)
        heading = f"{self.label}, {_rows(self.support)}" + (f" ({counts})" if counts else "")
        tested = "" if self.precision is None else f", precision {self.precision:.0%}"
        return heading + tested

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
            "sql": self.sql,
            "precision": self.precision,
            "shape": self.chain[0][1].to_json() if self.chain else None,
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
    counted_rows: int | None = None
    """The training rows among which a summary's rules were counted: all, or a sample."""
    agreement: float | None = None
    """How often the model gives these rules' labels to the training rows that they reach."""

    @property
    def reach(self) -> float | None:
        """The share of rows that these rules of a summary match. No row matches two."""
        return self.counted_rows and sum(rule.support for rule in self) / self.counted_rows

    @property
    def title(self) -> str:
        """What these rules are, and how far they go."""
        kind = "rules" if self.counted_rows else "regions"
        title = f"{len(self):,} of {self.total:,} {kind}, best supported first."
        if self.is_summary:
            title += " This is a summary: many trees vote, and no one rule decides a row."
        if self.counted_rows:
            is_sample = self.counted_rows < self._model.origin.class_rows.sum()
            title += (
                f"\nThey reach {percent(self.reach)} of {'a sample of ' * int(is_sample)}"
                f"{_rows(self.counted_rows)}, and the model agrees with them on "
                f"{percent(self.agreement)} of those. "
                "Precision is on rows that did not shape a rule."
            )
        return title

    def to_sql(self) -> str:
        """A CASE expression that gives each row the label of its rule."""
        if not self.counted_rows:
            raise OptionError(
                "only the summary of many trees is in SQL; a tree's rules are in JSON"
            )
        cases = (f"  WHEN {rule.sql} THEN {literal(rule.label)}" for rule in self)
        return "\n".join(["CASE", *cases, "END"])

    def _repr_html_(self) -> str:
        return render("rules.html", rules=self)

    def __len__(self) -> int:
        return len(self.rules)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules)

    def __getitem__(self, at: int) -> Rule:
        return self.rules[at]

    def __str__(self) -> str:
        groups = defaultdict(list)
        for at, rule in enumerate(self.rules):
            groups[at if rule.surface is None else (rule.view, rule.surface)].append(rule)
        blocks = [self.title]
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
        """The rules exactly; regions with the encoding that they are to be evaluated in."""
        model, members = self._model, self._model.committee.members
        head = {
            "summary": self.is_summary,
            "regions": self.total,
            "classes": model.classes.tolist(),
        }
        if self.counted_rows:
            return head | {
                "counted_rows": self.counted_rows,
                "reach": self.reach,
                "agreement": self.agreement,
                "rules": [rule.to_json() for rule in self],
            }
        ancestors: list[dict[int, Shape]] = [{} for _ in members]
        for rule in self.rules:
            ancestors[rule.view].update(rule.chain[1:])
        ranks = {view: _precedence(members[view].tree) for view in {rule.view for rule in self}}
        return head | {
            "encoding": [
                encoding_json(model.encoder, at) for at in range(len(model.encoder.names))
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


def region_rules(model: Model, top: int | None) -> RuleSet:
    """The ``top`` best-supported regions: by default all of one tree, or a summary of many."""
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
        order = order[classes_in_turn(labels[order])][: 4 * top]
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


def classes_in_turn(labels: Array) -> Array:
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
