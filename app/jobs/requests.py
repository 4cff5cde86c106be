"""What a job is asked."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from app.registry.versions import LARGEST_VERSION, NAME
from app.specs import EstimatorSpec, FoldsSpec
from app.tables.fields import DataFields, Label
from core.metrics.scorers import ScorerName

JobKind = Literal["fit", "partial_fit", "select", "evaluate", "import"]


class _Training(DataFields):
    prepare: bool = Field(False, strict=True)
    """Fill gaps, scale, and encode text and dates as suits the estimator: inside the model, and
    inside every fold. Without it, the data is used as it is."""


class EvaluationFields(BaseModel):
    """How to cross-validate."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    cv: FoldsSpec = 5
    """A number of folds, a splitter, or a list of [training rows, test rows]. A number shuffles the
    rows, stratifies them for a classifier, and keeps any groups whole."""
    seed: int = Field(0, ge=0, lt=2**32, strict=True)
    """The seed of the shuffle. With the same one, estimators are compared on the same folds."""
    scoring: Annotated[list[ScorerName] | None, Field(min_length=1)] = None
    """The scores to give; by default accuracy for a classifier and r2 for a regressor."""

    @field_validator("scoring", mode="before")
    @classmethod
    def _as_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value


class FitRequest(_Training):
    """An estimator, and the data to fit it on."""

    estimator: EstimatorSpec
    evaluate: EvaluationFields | None = None
    """Cross-validate it first. The scores stay with the version."""

    @field_validator("evaluate", mode="before")
    @classmethod
    def _as_fields(cls, value: Any) -> Any:
        return {} if value is True else None if value is False else value


class EvaluateRequest(EvaluationFields, _Training):
    """An estimator, and the data to cross-validate it on."""

    estimator: EstimatorSpec


class PartialFitRequest(_Training):
    """A batch of rows for a model that learns online."""

    estimator: EstimatorSpec | None = None
    """Needed on the first call. A later one may repeat it, but not change it."""
    classes: Annotated[list[Label], Field(min_length=1, fail_fast=True)] | None = None
    """Every label that a classifier will ever get; the same holds for it."""
    prepare: bool = Field(False, strict=True)
    """It must be false: what a column needs depends on rows that are still to come."""
    from_version: int | None = Field(None, ge=1, le=LARGEST_VERSION, strict=True)
    """The version to continue, as to drop a bad batch; by default the newest."""
    keep: int | None = Field(None, ge=1, le=LARGEST_VERSION, strict=True)
    """Delete all but this many of the newest versions, except those that have an alias."""

    @field_validator("classes", mode="before")
    @classmethod
    def _labels(cls, value: Any) -> Any:
        for label in value if isinstance(value, list) else ():
            if not isinstance(label, Label) or (isinstance(label, float) and label % 1 != 0):
                raise ValueError("each class must be text, a whole number, true or false")
        return value


class SelectRequest(_Training):
    """A selector, and the data to choose columns from."""

    selector: EstimatorSpec
    save_as: str | None = Field(None, pattern=f"^{NAME}$")
    """Keep the fitted selector as a new version of this model."""


JobRequest = FitRequest | PartialFitRequest | SelectRequest | EvaluateRequest
REQUESTS: dict[str, type[JobRequest]] = {
    "fit": FitRequest,
    "partial_fit": PartialFitRequest,
    "select": SelectRequest,
    "evaluate": EvaluateRequest,
}
