"""What a job is asked, and what a selection answers."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from app.registry.versions import NAME
from app.specs import EstimatorSpec
from app.tables.fields import DataFields, Label

JobKind = Literal["fit", "partial_fit", "select"]


class _Training(DataFields):
    prepare: Literal[False] = False
    """The data is used as it is."""

    @field_validator("prepare", mode="before")
    @classmethod
    def _not_offered(cls, value: Any) -> Any:
        if value:
            raise ValueError("this release cannot prepare data; send numbers without gaps")
        return value


class FitRequest(_Training):
    """An estimator, and the data to fit it on."""

    estimator: EstimatorSpec


class PartialFitRequest(_Training):
    """A batch of rows for a model that learns online."""

    estimator: EstimatorSpec | None = None
    """Needed on the first call. A later one may repeat it, but not change it."""
    classes: Annotated[list[Label], Field(min_length=1, fail_fast=True)] | None = None
    """Every label that a classifier will ever get; the same holds for it."""
    from_version: int | None = Field(None, ge=1, le=999_999_999, strict=True)
    """The version to continue, as to drop a bad batch; by default the newest."""
    keep: int | None = Field(None, ge=1, le=999_999_999, strict=True)
    """Delete all but this many of the newest versions, except those that have an alias."""


class SelectRequest(_Training):
    """A selector, and the data to choose columns from."""

    selector: EstimatorSpec
    save_as: str | None = Field(None, pattern=f"^{NAME}$")
    """Keep the fitted selector as a new version of this model."""


JobRequest = FitRequest | PartialFitRequest | SelectRequest
REQUESTS: dict[str, type[JobRequest]] = {
    "fit": FitRequest,
    "partial_fit": PartialFitRequest,
    "select": SelectRequest,
}


class FeatureReport(BaseModel):
    """What a selector made of one column."""

    name: str
    selected: bool
    score: float | None
    p_value: float | None
    rank: int | None


class SelectReply(BaseModel):
    """The chosen columns, and the figures for all of them."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    selected: list[str]
    features: list[FeatureReport]
    warnings: list[str]
    model: str | None = None
    """With `save_as`, where the selector is kept."""
    version: int | None = None
