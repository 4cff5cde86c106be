"""Estimators that take a table as it is: numbers, categories, dates, free text and gaps."""
