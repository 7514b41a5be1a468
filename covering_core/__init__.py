"""Covering classifiers. Every public name is importable from here."""

import importlib
from typing import TYPE_CHECKING, Any

from covering_core.arrays import (
    Array,
    Bools,
    Floats,
    Ints,
    even_sample,
    first_float,
    is_offsets,
    pull_in,
    require,
    square_safe_unit,
    within,
)
from covering_core.committee import Member
from covering_core.errors import (
    CoveringError,
    InputError,
    ModelFileError,
    OptionError,
    PluginError,
)
from covering_core.hookspecs import hookimpl
from covering_core.interfaces.counts import ClassCounts
from covering_core.interfaces.cover import Cover, CoverTree, Nearest, Vote
from covering_core.interfaces.part import INTERFACE_VERSION, State, whole
from covering_core.interfaces.rejection import RejectionStrategy, Uncovered
from covering_core.interfaces.shapes import Ball, Box, Shape, Wording
from covering_core.interfaces.splitter import Splitter, View
from covering_core.interfaces.training import Context, TrainingData
from covering_core.limits import require_memory
from covering_core.registry import register, unregister
from covering_core.scaling import robust_scaling

if TYPE_CHECKING:
    from covering_core.compiling import kernel
    from covering_core.duplicates import first_copies
    from covering_core.estimator import CoveringClassifier, Decisions, load
    from covering_core.explaining.explanation import Explanation
    from covering_core.explaining.rules import Rule, RuleSet

# These wait until they are asked for, because they import numba or scikit-learn.
_DEFERRED = {
    "CoveringClassifier": "estimator",
    "Decisions": "estimator",
    "Explanation": "explaining.explanation",
    "Rule": "explaining.rules",
    "RuleSet": "explaining.rules",
    "first_copies": "duplicates",
    "kernel": "compiling",
    "load": "estimator",
}

__all__ = [
    "INTERFACE_VERSION",
    "Array",
    "Ball",
    "Bools",
    "Box",
    "ClassCounts",
    "Context",
    "Cover",
    "CoverTree",
    "CoveringClassifier",
    "CoveringError",
    "Decisions",
    "Explanation",
    "Floats",
    "InputError",
    "Ints",
    "Member",
    "ModelFileError",
    "Nearest",
    "OptionError",
    "PluginError",
    "RejectionStrategy",
    "Rule",
    "RuleSet",
    "Shape",
    "Splitter",
    "State",
    "TrainingData",
    "Uncovered",
    "View",
    "Vote",
    "Wording",
    "even_sample",
    "first_copies",
    "first_float",
    "hookimpl",
    "is_offsets",
    "kernel",
    "load",
    "pull_in",
    "register",
    "require",
    "require_memory",
    "robust_scaling",
    "square_safe_unit",
    "unregister",
    "whole",
    "within",
]


def __getattr__(name: str) -> Any:
    if name not in _DEFERRED:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_DEFERRED[name]}"), name)
