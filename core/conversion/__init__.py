"""Fitted scikit-learn models as this library's, from their fitted attributes."""
