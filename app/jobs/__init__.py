"""Fits and selections: queued durably, and run in child processes."""
