"""Splitting rows into folds, scoring a model on them, and searching its parameters."""
