"""What every estimator is built from: parameters, input checks, errors and saving."""
