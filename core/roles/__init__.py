"""The roles. Each owns the public methods, so that an estimator supplies only mathematics."""
