"""Fitted scikit-learn models as this library's, from their public attributes."""
