"""Carries labels over a graph of rows, to the exact fixed point."""
