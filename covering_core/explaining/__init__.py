"""Explanations, rules and importances, for any cover."""

from covering_core.explaining.ensemble_explainer import EnsembleExplainer
from covering_core.explaining.explainer import Explainer
from covering_core.explaining.tree_explainer import TreeExplainer
from covering_core.model.fitted import Model


def explainer_of(model: Model) -> Explainer:
    """The one place that asks whether a region decides each row, or a vote."""
    if model.surrogate:
        return EnsembleExplainer(model, model.surrogate)
    assert model.committee.lone_tree
    return TreeExplainer(model, model.committee.lone_tree)
