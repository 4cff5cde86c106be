"""Classifiers that take each class to be a Gaussian with correlated columns."""
