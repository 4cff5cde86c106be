"""Models that average many others."""
