"""Monotone regression."""
