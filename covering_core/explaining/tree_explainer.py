"""Explaining one tree of regions: the region that decides a row is the reason."""

from collections.abc import Collection, Iterator

import attrs
import numpy as np

from covering_core.data.table import Table
from covering_core.explaining.explainer import Explainer, Texts
from covering_core.explaining.explanation import Grounds
from covering_core.explaining.region_rules import RegionRule, RegionRules
from covering_core.explaining.wording import ViewWording
from covering_core.interfaces.capabilities import HasOutline, HasSurfaces
from covering_core.interfaces.shapes import Shape
from covering_core.interfaces.tree import CoverTree, lineage_of
from covering_core.model.fitted import Verdicts
from covering_core.model.summarising import stated_importances
from covering_core.parts.contracts import broken, call
from covering_core.support.arrays import Array, Floats, even_sample

_MOST_MEASURED = 2000


@attrs.frozen(eq=False)
class TreeExplainer(Explainer):
    tree: CoverTree
    is_sliced = True

    @property
    def _columns(self) -> Array:
        return self.model.committee.members[0].columns

    def _rows(self, table: Table) -> Floats:
        return self.model.encoder.encode_all(table).X.take(self._columns, axis=1)

    def _best(self) -> Array:
        """The labelled regions, best supported first."""
        regions = np.flatnonzero(self.tree.labels() >= 0)
        return regions[np.argsort(-self.tree.counts.support[regions], kind="stable")]

    def _shapes(self, regions: Array) -> list[Shape]:
        found = call(self.model.recipe.cover, self.tree.shapes, regions)
        if len(found) != len(regions) or not all(isinstance(shape, Shape) for shape in found):
            raise broken(self.model.recipe.cover, "shapes must return one Shape for each region")
        return found

    def _described(self, regions: Array, surfaces: Array | None = None) -> list[RegionRule]:
        tree, labels = self.tree, self.model.classes.tolist()
        parents, codes = tree.parents(), tree.labels()
        lineages = [lineage_of(parents, region) for region in regions.tolist()]
        numbers = sorted({number for lineage in lineages for number in lineage})
        shapes = dict(zip(numbers, self._shapes(np.array(numbers, np.intp)), strict=True))
        chains = [[shapes[number] for number in lineage] for lineage in lineages]
        conditions = ViewWording(self.model.encoder, self._columns).conditions(chains)
        children = np.bincount(parents + 1, minlength=len(parents) + 1)
        return [
            RegionRule(
                label=labels[codes[region]],
                conditions=tuple(conditions[at]),
                counts={labels[code]: rows for code, rows in tree.counts.of(region).items()},
                region=region,
                children=int(children[region + 1]),
                chain=tuple(zip(lineages[at], chains[at], strict=True)),
                surface=None if surfaces is None else int(surfaces[region]),
            )
            for at, region in enumerate(regions.tolist())
        ]

    def _rules(self, top: int | None) -> RegionRules:
        best, tree = self._best(), self.tree
        return RegionRules(
            rules=tuple(
                self._described(
                    best[:top], tree.surfaces() if isinstance(tree, HasSurfaces) else None
                )
            ),
            total=len(best),
            title=f"{len(best[:top]):,} of {len(best):,} regions, best supported first.",
            classes=self.model.classes.tolist(),
            model=self.model,
        )

    def _grounds(
        self, table: Table, verdicts: Verdicts, votes: Floats, fixed: Collection[int]
    ) -> Iterator[Grounds]:
        regions = np.array(self.tree.locate(X := self._rows(table)))
        if (regions < 0).any():
            regions[regions < 0] = self.tree.nearest(X[regions < 0]).regions
        for rule, covered in zip(self._described(regions), verdicts.covered, strict=True):
            yield Grounds(region=rule, region_title="Region" if covered else "Nearest region")

    def _reasons(self, table: Table, verdicts: Verdicts, threads: int) -> list[Texts]:
        regions = np.where(verdicts.covered, self.tree.locate(self._rows(table)), -1)
        rules = self._described(np.unique(regions[regions >= 0])) if regions.max() >= 0 else []
        texts = {rule.region: " and ".join(rule.conditions) for rule in rules}
        return [[texts.get(region) for region in regions.tolist()]]

    def _importances(self) -> Floats:
        """Unless the tree says: how far apart the classes' regions lie along each column."""
        if (stated := stated_importances(self.model)) is not None:
            return stated
        counts, encoder, n_columns = self.tree.counts, self.model.encoder, len(self._columns)
        regions = np.flatnonzero(counts.support)
        regions = regions[even_sample(len(regions), _MOST_MEASURED)]
        weights, labels = counts.support[regions], self.tree.labels()[regions]
        middles = np.array([shape.middle(n_columns) for shape in self._shapes(regions)])
        middles /= np.abs(middles).max() or 1.0
        middles -= np.average(middles, axis=0, weights=weights)
        sums = np.zeros((counts.n_classes, n_columns))
        np.add.at(sums, labels, middles * weights[:, None])
        between = (sums**2 / np.maximum(np.bincount(labels, weights, len(sums)), 1)[:, None]).sum(0)
        total = weights @ middles**2
        # The mean keeps a column that barely varies from scoring high on chance alone.
        found = between / ((total + total.mean()) if total.any() else 1.0)
        return np.asarray(np.bincount(encoder.sources[self._columns], found, len(encoder.names)))

    def drawing(self, most: int) -> list[tuple[Shape, int]]:
        if len(self._columns) < self.model.encoder.width:
            return []
        regions, tree = self._best()[:most], self.tree
        borders = [(face, -1) for face in (tree.outline() if isinstance(tree, HasOutline) else [])]
        return [*zip(self._shapes(regions), tree.labels()[regions].tolist(), strict=True), *borders]
