"""Gradient boosting of oblivious trees whose splits are thresholds and balls."""
