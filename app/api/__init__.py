"""HTTP: routes, their schemas, keys and errors."""
