"""Regions as reasons: explanations, rules and importances, for any cover."""
