"""Feature maps that let a linear model stand in for a kernel."""
