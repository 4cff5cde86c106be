"""Files and request bodies to tables, and tables to replies."""
