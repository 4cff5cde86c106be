"""Measures of a fitted model, and the scorers that name them."""
