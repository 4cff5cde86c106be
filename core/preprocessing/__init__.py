"""Steps that prepare columns for a model."""
