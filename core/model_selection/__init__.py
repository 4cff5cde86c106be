"""Splitting rows into training and test parts."""
