"""Covers made of trees of balls. Nothing here imports numba until a cover grows or is loaded."""

from covering_core import Cover, hookimpl
from covering_spheres.forest import SphereForest
from covering_spheres.mixture import Spheres


@hookimpl
def covering_covers() -> list[type[Cover]]:
    return [Spheres, SphereForest]
