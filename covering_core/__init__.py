"""Covering classifiers. Every public name is importable from here."""

import importlib
from typing import TYPE_CHECKING, Any

from covering_core.encoding.scaling import robust_scaling
from covering_core.interfaces.capabilities import (
    HasClosest,
    HasConflicts,
    HasConsistentSubset,
    HasImportances,
    HasOutline,
    HasRegions,
    HasSurfaces,
    HasWords,
    OutOfFold,
    VotesOutOfFold,
)
from covering_core.interfaces.counts import ClassCounts
from covering_core.interfaces.cover import Cover
from covering_core.interfaces.design import LEAST_HOLDERS, Design
from covering_core.interfaces.encoder import (
    Encoder,
    Encoding,
    Identity,
    Names,
    Output,
    TrainingColumn,
)
from covering_core.interfaces.exporter import (
    Exporter,
    TracesEncoding,
    TracesReview,
    TracesVote,
    gather,
)
from covering_core.interfaces.part import INTERFACE_VERSION, State, whole
from covering_core.interfaces.rejection import (
    Budget,
    Costs,
    HasBudget,
    HasCosts,
    LearnsOutOfFold,
    Outlook,
    Polled,
    RejectionStrategy,
    Reviewer,
    Uncovered,
)
from covering_core.interfaces.shapes import Ball, Bounds, Box, Shape, Wording
from covering_core.interfaces.splitter import Splitter, View
from covering_core.interfaces.training import Context, Role, TrainingData
from covering_core.interfaces.tree import CoverTree, Nearest, depths_of, validate_parents
from covering_core.interfaces.voter import Member, Vote, Voter
from covering_core.parts.hookspecs import hookimpl
from covering_core.parts.registry import register, unregister
from covering_core.support.arrays import (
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
from covering_core.support.budget import least_confidence
from covering_core.support.errors import (
    CoveringError,
    DataWarning,
    ExportError,
    InputError,
    ModelFileError,
    OptionError,
    PluginError,
)
from covering_core.support.limits import require_memory

if TYPE_CHECKING:
    from covering_core.estimator import CoveringClassifier, load
    from covering_core.evaluation.drift import ColumnDrift, Drift
    from covering_core.explaining.explanation import Explanation
    from covering_core.explaining.rules import Rule, RuleSet
    from covering_core.model.class_weights import by_class, heaviest
    from covering_core.model.decisions import Decisions
    from covering_core.model.description import FeatureDescription, ModelDescription
    from covering_core.reporting.report import Report
    from covering_core.support.compiling import kernel
    from covering_core.support.duplicates import first_copies

# These wait until they are asked for, because they import numba or scikit-learn.
_DEFERRED = {
    "CoveringClassifier": "estimator",
    "Decisions": "model.decisions",
    "ColumnDrift": "evaluation.drift",
    "Drift": "evaluation.drift",
    "Explanation": "explaining.explanation",
    "FeatureDescription": "model.description",
    "ModelDescription": "model.description",
    "Report": "reporting.report",
    "Rule": "explaining.rules",
    "RuleSet": "explaining.rules",
    "heaviest": "model.class_weights",
    "by_class": "model.class_weights",
    "first_copies": "support.duplicates",
    "kernel": "support.compiling",
    "load": "estimator",
}

__all__ = [
    "INTERFACE_VERSION",
    "LEAST_HOLDERS",
    "Array",
    "Ball",
    "Bools",
    "Bounds",
    "Box",
    "Budget",
    "ClassCounts",
    "ColumnDrift",
    "Context",
    "Costs",
    "Cover",
    "CoverTree",
    "CoveringClassifier",
    "CoveringError",
    "DataWarning",
    "Decisions",
    "Design",
    "Drift",
    "Encoder",
    "Encoding",
    "Explanation",
    "ExportError",
    "Exporter",
    "FeatureDescription",
    "Floats",
    "HasBudget",
    "HasClosest",
    "HasConflicts",
    "HasConsistentSubset",
    "HasCosts",
    "HasImportances",
    "HasOutline",
    "HasRegions",
    "HasSurfaces",
    "HasWords",
    "Identity",
    "InputError",
    "Ints",
    "LearnsOutOfFold",
    "Member",
    "ModelDescription",
    "ModelFileError",
    "Names",
    "Nearest",
    "OptionError",
    "OutOfFold",
    "Outlook",
    "Output",
    "PluginError",
    "Polled",
    "RejectionStrategy",
    "Report",
    "Reviewer",
    "Role",
    "Rule",
    "RuleSet",
    "Shape",
    "Splitter",
    "State",
    "TracesEncoding",
    "TracesReview",
    "TracesVote",
    "TrainingColumn",
    "TrainingData",
    "Uncovered",
    "View",
    "Vote",
    "Voter",
    "VotesOutOfFold",
    "Wording",
    "by_class",
    "depths_of",
    "even_sample",
    "first_copies",
    "first_float",
    "gather",
    "heaviest",
    "hookimpl",
    "is_offsets",
    "kernel",
    "least_confidence",
    "load",
    "pull_in",
    "register",
    "require",
    "require_memory",
    "robust_scaling",
    "square_safe_unit",
    "unregister",
    "validate_parents",
    "whole",
    "within",
]


def __getattr__(name: str) -> Any:
    if name not in _DEFERRED:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_DEFERRED[name]}"), name)
