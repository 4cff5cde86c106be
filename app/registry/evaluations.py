"""What a cross-validation and a preparation report. They stay with the version."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from app.tables.fields import Label


class _Described(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class PreparedColumn(_Described):
    """What `prepare` does to one column."""

    name: str
    treatment: str
    outputs: int | None
    """How many columns it becomes; null if the estimator reads it itself."""


class FoldScores(_Described):
    """One score, on each fold's test rows. It is null where it is undefined."""

    mean: float | None
    std: float | None
    folds: list[float | None]


class RocCurve(_Described):
    """One class against the rest, as the threshold falls."""

    label: Label
    false_positive_rate: list[float]
    true_positive_rate: list[float]


class Scatter(_Described):
    """Rows from across the range of one target."""

    actual: list[float]
    predicted: list[float]


class Curves(_Described):
    """A few hundred points in all, from the test rows of every fold together."""

    roc: list[RocCurve] | None = None
    """For the positive one of two classes, or else for each of the 30 largest."""
    predicted_vs_actual: list[Scatter] | None = None
    """For each of the first 30 targets."""


class Evaluation(_Described):
    """How well an estimator does on rows that it was not fitted on."""

    scores: dict[str, FoldScores]
    labels: list[Label] | None = None
    """The confusion matrix's labels, in order."""
    confusion_matrix: list[list[float]] | None = None
    """A row for each true label and a column for each predicted one, summed over the folds."""
    curves: Curves | None = None
    cv: dict[str, Any] | None
    """The splitter, with its seed; null if the folds were listed."""
    preparation: list[PreparedColumn] | None = None
    """With `prepare`, what was done to each column in the first fold."""
    warnings: list[str] = []
