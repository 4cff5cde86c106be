"""What every model with a kernel parameter shares."""
