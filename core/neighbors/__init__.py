"""Classification by the nearest rows."""
