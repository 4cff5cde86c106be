"""What is recorded of a fitted model, and how one is referred to."""

import io
import re
from datetime import datetime
from typing import Any, NamedTuple

import joblib
from pydantic import BaseModel, ConfigDict

from app.errors import NotFound
from app.registry.evaluations import Evaluation, PreparedColumn
from app.registry.store import Store
from app.tables.features import FileLayout, Schema, Target
from app.tables.fields import Label
from app.tables.spelling import Spelling
from core.base.table import Kind
from core.base.wording import shown

NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}"
ALIAS = r"[A-Za-z][A-Za-z0-9._-]{0,63}"
LARGEST_VERSION = 999_999_999
_REF = re.compile(rf"({NAME})(?:@(?:([1-9][0-9]{{0,8}})|({ALIAS})))?")


class Ref(NamedTuple):
    """`name` (its newest version), `name@3` or `name@alias`."""

    name: str
    version: int | None = None
    alias: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Ref":
        """The parts of a reference."""
        if not (match := _REF.fullmatch(text)):
            raise NotFound(f"{shown(text)} is not a model: write name, name@3 or name@alias.")
        return cls(match[1], int(match[2]) if match[2] else None, match[3])

    def __str__(self) -> str:
        return "@".join(str(part) for part in self if part is not None)


class Inputs(BaseModel):
    """The columns that a version takes."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    columns: list[str]
    """The features, in the order that unnamed rows must have."""
    column_types: list[Kind]
    target: Target = None
    """The target's name, or the targets', if it was fitted on a data set."""
    file_layout: FileLayout | None = None
    """What a later file without a header is matched against."""
    spelling: Spelling = Spelling()
    preparation: list[PreparedColumn] | None = None
    """With `prepare`, what is done to each column."""

    def to_schema(self) -> Schema:
        """The form that matches later input."""
        return Schema(
            tuple(self.columns), self.column_types, self.target, self.file_layout, self.spelling
        )


class FitRecord(BaseModel):
    """How a version came to be."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    estimator: dict[str, Any]
    """The spec, as it was sent."""
    classes: list[Label] | None
    evaluation: Evaluation | None = None
    """With `evaluate`, how the estimator did in cross-validation on the same data."""
    warnings: list[str]
    rows: int
    """How many rows it has learnt from, with those of the versions that it continues."""
    continues: int | None = None
    """The version that `partial_fit` added a batch to."""
    dataset: str | None
    data_sha256: str
    """The checksum of the data set, or of the request that held the data."""
    library_version: str
    fit_seconds: float
    artefact_bytes: int
    artefact_sha256: str
    created_at: datetime


class VersionSummary(FitRecord):
    """A version of a model, without its columns."""

    model: str
    version: int
    aliases: list[str] = []


class Version(VersionSummary, Inputs):
    """A version of a model. It never changes."""

    def to_inputs(self) -> Inputs:
        """Its columns alone, for a version that is made from it."""
        return Inputs(**self.model_dump(include=set(Inputs.model_fields)))


class Stored(NamedTuple):
    """A version, and the key of its artefact."""

    version: Version
    artefact: str

    def load(self, store: Store) -> Any:
        """The fitted estimator."""
        return joblib.load(io.BytesIO(store.get(self.artefact, self.version.artefact_sha256)))


class Draft(NamedTuple):
    """A fitted model whose artefact is stored, and which has no number yet."""

    artefact: str
    record: FitRecord
    inputs: Inputs
