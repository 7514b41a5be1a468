"""What can be told of any voter's regions: from its capabilities, or else from its shapes."""

import numpy as np

from covering_core.interfaces.capabilities import (
    HasClosest,
    HasConflicts,
    HasReadableRegions,
    HasRegions,
    HasRepresentatives,
)
from covering_core.interfaces.tree import CoverTree, lineage_of
from covering_core.interfaces.voter import Voter
from covering_core.support.arrays import Array, Floats


def readable_regions(voter: HasRegions) -> Array:
    """The regions to list as rules."""
    if isinstance(voter, HasReadableRegions):
        return voter.readable_regions()
    return np.flatnonzero(voter.labels() >= 0)


def region_for(voter: Voter, x: Floats) -> int | None:
    """The region to show for a row: one that holds it, or else the nearest."""
    if isinstance(voter, HasRepresentatives):
        return int(voter.representatives(x[None])[0])
    if not isinstance(voter, CoverTree):
        return None
    region = int(voter.locate(x[None])[0])
    return region if region >= 0 else int(voter.nearest(x[None]).regions[0])


def closest_point(voter: Voter, x: Floats) -> Floats:
    """The familiar point against which an uncovered row is measured; the row if none is known."""
    if isinstance(voter, HasClosest):
        return voter.closest(x)
    if isinstance(voter, CoverTree):
        lineage = lineage_of(voter.parents(), int(voter.nearest(x[None]).regions[0]))
        for shape in voter.shapes(np.array(lineage)):
            if not shape.contains(x[None])[0]:
                return shape.closest(x)
    return x


def conflicts(voter: Voter) -> int | None:
    """The number of training rows that lost to another label from which nothing parts them."""
    if isinstance(voter, HasConflicts):
        return voter.conflicts()
    return voter.counts.outvoted if isinstance(voter, CoverTree) else None
