"""Documents to counts of their words."""
