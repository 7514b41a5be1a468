"""Measuring recipes and models on rows whose classes are known."""
