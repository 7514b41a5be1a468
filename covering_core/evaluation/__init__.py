"""Measuring recipes and models on rows, with their classes or without."""
