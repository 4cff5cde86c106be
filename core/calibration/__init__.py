"""Probabilities from any classifier."""
