"""What the service keeps: rows in the database, and bytes in the object store."""
