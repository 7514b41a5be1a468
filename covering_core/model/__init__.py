"""Fitting, voting and deciding."""
