"""Solvers and compiled kernels on plain arrays. Nothing here knows an estimator."""
