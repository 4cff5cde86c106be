"""What a job is asked, and what a selection answers."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from app.registry.versions import NAME
from app.specs import EstimatorSpec
from app.tables.fields import DataFields

JobKind = Literal["fit", "select"]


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


class SelectRequest(_Training):
    """A selector, and the data to choose columns from."""

    selector: EstimatorSpec
    save_as: str | None = Field(None, pattern=f"^{NAME}$")
    """Keep the fitted selector as a new version of this model."""


JobRequest = FitRequest | SelectRequest
REQUESTS: dict[str, type[JobRequest]] = {"fit": FitRequest, "select": SelectRequest}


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
