"""Solvers for linear models: a penalty on the weights plus a loss on each row's scores."""
