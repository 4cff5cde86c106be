"""The fields through which a request brings its data."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, field_validator, model_validator

Label = bool | int | float | str
Cell = Label | None


class CSR(BaseModel):
    """A sparse matrix: row `i` holds `data[p]` in column `indices[p]`, for `p` from `indptr[i]`
    up to `indptr[i + 1]`."""

    shape: list[int] = Field(min_length=2, max_length=2)
    indptr: list[int]
    indices: list[int]
    data: list[float | None]


class DataFields(BaseModel):
    """Inline data or a stored data set. The bulk fields are checked as they are converted."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    X: Annotated[
        list[list[Cell]] | list[dict[str, Cell]] | list[str] | CSR | None, SkipValidation
    ] = None
    """Rows, records, documents or a sparse matrix. null is a missing value."""
    columns: Annotated[list[str], Field(fail_fast=True)] | None = None
    """The names of the columns of rows, or of a sparse matrix."""
    y: Annotated[list[Cell] | list[list[float]] | None, SkipValidation] = None
    """The target of each row of X, or a row of targets for an estimator that takes several."""
    sample_weight: Annotated[list[float] | None, SkipValidation] = None
    """The weight of each row of X; it counts as that many copies."""
    groups: Annotated[list[Cell] | None, SkipValidation] = None
    """The group of each row of X, for whatever splits the rows."""

    dataset: str | None = None
    """The id of a stored data set, instead of X."""
    target: str | list[str] | None = None
    """Its column that holds the target, or its columns for an estimator that takes several."""
    weight: str | None = None
    """Its column that holds the weights."""
    group: str | None = None
    """Its column that holds the groups."""
    features: Annotated[list[str], Field(min_length=1, fail_fast=True)] | None = None
    """Its columns to use; by default all the others."""

    @field_validator("target", mode="before")
    @classmethod
    def _names(cls, value: Any) -> Any:
        names = value if isinstance(value, list) and value else [value]
        if value is not None and not all(isinstance(name, str) for name in names):
            raise ValueError("give the name of a column, or a list of such names")
        return value

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.X is None) == (self.dataset is None):
            raise ValueError("give the data either inline as X or as the id of a dataset")
        own, others = ("dataset", _INLINE) if self.X is None else ("X", _STORED)
        for name in self.model_fields_set & others:
            if getattr(self, name) is not None:
                raise ValueError(f"{name} does not go with {own}")
        return self


_INLINE = {"columns", "y", "sample_weight", "groups"}
_STORED = {"target", "weight", "group", "features"}
