"""Kernel values, computed a cache-sized tile at a time."""
