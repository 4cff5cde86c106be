"""Ridge regression with a kernel."""
