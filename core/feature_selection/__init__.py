"""Scores for columns, and selectors that keep the best."""
