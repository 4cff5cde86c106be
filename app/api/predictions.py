"""predict, transform and inverse_transform under `/v1`. `described` only puts them in the spec."""

import json
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import combinations
from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import BaseModel, Field
from starlette.datastructures import QueryParams

from app.api.calls import Call
from app.api.gate import PREDICT_ONLY
from app.api.inference import Question, Reply, input_schema, read_sample, require_method
from app.api.routing import FILE, ModelRef, new_router, parse_json
from app.errors import Forbidden
from app.registry.loading import METHODS, Loaded
from app.services import Services
from app.specs import label_text
from app.tables.features import Features
from app.tables.fields import CSR, Cell, DataFields, Label
from app.tables.files import read_body
from app.tables.inline import read_inline
from app.tables.options import FileOptions
from app.tables.replies import ARROW, CSV, JSON, columns_of, jsonable, to_json, to_table
from app.tables.selection import select_for_model
from app.tables.sheets import Sheet
from app.tables.typed_files import read_arrow, read_plain_arrow
from core.numerics.arrays import Array, to_dense

PATH = re.compile(r"/v1/models/([^/]+)/(predict|transform|inverse_transform)")

_FEW_ROWS = 2048  # a column of nulls takes no bytes, however long it is
_FIELDS = {method: field for field, method in METHODS.items()}

Extra: Any = Literal[tuple(field for field in METHODS if field != "predictions")]
_Scores = list[list[float | None]] | None


class TransformRequest(DataFields):
    """The rows to transform."""


class PredictRequest(DataFields):
    """The rows to predict."""

    include: Annotated[list[Extra], Field(fail_fast=True)] | None = None
    """What to give besides the predictions."""


class PredictReply(BaseModel):
    """A prediction for each row, and a field for each thing included."""

    model: str
    version: int
    predictions: list[Cell] | list[list[float | None]] = Field(
        description="With several targets, a row of them."
    )
    classes: list[Label] | None = Field(None, description="The order of the columns of scores.")
    probabilities: _Scores = None
    log_probabilities: _Scores = None
    joint_log_probabilities: _Scores = None
    decision_scores: list[float | None] | _Scores = None
    sample_scores: list[float | None] | None = None
    warnings: list[str] | None = None


class TransformReply(BaseModel):
    """The transformed rows. Sparse input stays sparse where the model allows."""

    model: str
    version: int
    columns: list[str]
    X: list[list[float | None]] | CSR
    warnings: list[str] | None = None


class TableOptions(FileOptions):
    """The query of a request whose body is the table itself."""

    include: list[Extra] = Field(default_factory=list)
    """With predict, what to give besides the predictions."""


class TableCodec:
    """Reads and writes JSON, CSV and Arrow. The action is the call's route."""

    def __init__(self, call: Call, body: bytes, loaded: Loaded, services: Services) -> None:
        self._call, self._body, self._loaded, self._services = call, body, loaded, services
        self._schema = input_schema(loaded, call.route)
        self._query = _options(call.scope["query_string"])
        self._sent, self._wanted = _media_types(
            call.headers.get(b"content-type"), call.headers.get(b"accept")
        )
        self._sheet: Sheet | None = None
        self.is_binary = self._sent == ARROW and self._schema.takes_matrix

    def quick_question(self) -> Question | None:
        """That of inline rows, or of an Arrow stream that is as small as it looks."""
        if self._sent == ARROW:
            self._sheet = sheet = read_plain_arrow(self._body, self._services.settings)
            is_small = sheet and 0 < sheet.table.num_rows < _FEW_ROWS
            return self._from_sheet(sheet) if sheet and is_small else None
        if self._sent != JSON:
            return None
        document = parse_json(self._body, self._services.settings)
        if type(document) is not dict or type(rows := document.get("X")) is not list:
            return None
        if len(document) > 1:
            return self._from_document(document)
        return self._asking(read_inline(rows, None, self._schema, self._services.settings), ())

    def question(self) -> Question:
        """The question."""
        if self._sent == JSON:
            return self._from_document(parse_json(self._body, self._services.settings))
        if self._sent == ARROW:
            return self._from_sheet(self._sheet or read_arrow(self._body, self._services.settings))
        return self._from_sheet(
            read_body(self._body, self._query, self._services.settings, self._schema)
        )

    def reply(self, question: Question, results: dict[str, Any], notices: list[str]) -> Reply:
        """In a table, what is not a column goes into headers."""
        headers = [(b"content-type", self._wanted.encode())]
        if self._sheet:
            notices = [*self._sheet.warnings, *notices]
            read_as = self._sheet.read_as.model_dump(exclude_defaults=True)
            headers.append((b"fitserve-rows", b"%d" % question.rows))
            headers.append((b"fitserve-read-as", json.dumps(read_as).encode()))
        if self._wanted == JSON:
            return to_json(self._document(results, notices)), headers
        headers.append((b"fitserve-model", f"{self._loaded.name}@{self._loaded.version}".encode()))
        if notices:
            first = [notice[:200] for notice in notices[:3]]
            headers.append((b"fitserve-warnings", json.dumps(first).encode()))
        return to_table(self._columns(results), self._wanted), headers

    def _document(self, results: dict[str, Any], notices: list[str]) -> dict[str, Any]:
        loaded, action = self._loaded, self._call.route
        document: dict[str, Any] = {"model": loaded.name, "version": loaded.version}
        if notices:
            document["warnings"] = notices
        if action != "predict":
            return document | {"columns": self._output_names(), "X": jsonable(results[action])}
        if loaded.classes is not None:
            document["classes"] = loaded.classes
        for method, values in results.items():
            document[_FIELDS[method]] = jsonable(values)
        return document

    def _columns(self, results: dict[str, Any]) -> dict[str, Any]:
        if (action := self._call.route) != "predict":
            columns = columns_of(to_dense(results[action]))
            return dict(zip(self._output_names(), columns, strict=True))
        fields = {_FIELDS[method]: values for method, values in results.items()}
        return _flat_columns(fields, self._loaded.classes or [])

    def _output_names(self) -> tuple[str, ...]:
        schema = self._loaded.outputs if self._call.route == "transform" else self._loaded.inputs
        return schema.names if schema else ()

    def _from_sheet(self, sheet: Sheet) -> Question:
        self._sheet, schema = sheet, self._schema
        own = select_for_model(schema, sheet.names, sheet.read_as).features
        if schema.takes_matrix and (matrix := sheet.matrix(own)) is not None:
            return self._asking(Features(matrix, schema.names), ())
        return self._asking(sheet.features(own, schema.names), ())

    def _from_document(self, document: Any) -> Question:
        request = PredictRequest if self._call.route == "predict" else TransformRequest
        fields = request.model_validate(document)
        if fields.dataset is not None and not self._call.is_admin:
            raise Forbidden(PREDICT_ONLY)
        features = read_sample(fields, self._schema, self._services).features
        return self._asking(features, getattr(fields, "include", None) or ())

    def _asking(self, features: Features, include: Sequence[str]) -> Question:
        methods = [self._call.route]
        if self._call.route == "predict":
            for field in dict.fromkeys((*include, *self._query.include)):
                require_method(self._loaded, METHODS[field], f"give {field}")
                methods.append(METHODS[field])
        return Question(features, tuple(methods), self._wanted == JSON)


def _flat_columns(results: dict[str, Array], classes: list[Any]) -> dict[str, Any]:
    labels = list(map(label_text, classes))
    columns = {}
    for field, values in results.items():
        if values.ndim == 1:
            columns[field] = values
            continue
        suffixes: Iterable[Any] = labels or range(values.shape[1])
        if labels and values.shape[1] != len(labels):
            suffixes = map("_vs_".join, combinations(labels, 2))
        columns |= {
            f"{field}_{suffix}": v for suffix, v in zip(suffixes, columns_of(values), strict=True)
        }
    return columns


@lru_cache(maxsize=64)
def _options(query: bytes) -> TableOptions:
    given = QueryParams(query)
    include = [name for value in given.getlist("include") for name in value.split(",")]
    return TableOptions.model_validate(
        {**given, "include": include, "missing": given.getlist("missing")}
    )


@lru_cache(maxsize=64)
def _media_types(content_type: bytes | None, accept: bytes | None) -> tuple[str, str]:
    """The type of the body, and the type to answer in. Any other than the two tables is JSON."""
    sent = (content_type or b"").decode("latin-1").partition(";")[0].strip().lower()
    weights = {}
    for item in (accept or b"").decode("latin-1").lower().split(","):
        quality = re.search(r";\s*q=([01](?:\.\d*)?)", item)
        weights[item.partition(";")[0].strip()] = float(quality[1]) if quality else 1.0
    offered = [name for name in weights if name in (JSON, CSV, ARROW) and weights[name]]
    wanted = max(offered, key=weights.__getitem__, default=JSON)
    return sent if sent in (CSV, ARROW) else JSON, wanted


described = new_router("predictions")
_TABLES = {"content": {ARROW: FILE, CSV: FILE}}


def _describe(action: str, request: Any, reply: type, summary: str) -> None:
    def endpoint(ref: ModelRef, body: Any, options: Annotated[TableOptions, Query()]) -> None: ...

    endpoint.__annotations__["body"] = request
    described.post(
        f"/models/{{ref}}/{action}",
        name=action,
        description=f"{summary} The body may also be the table itself, as CSV or Arrow.",
        response_model=reply,
        responses={200: _TABLES},
        openapi_extra={"requestBody": _TABLES},
    )(endpoint)


_describe("predict", PredictRequest, PredictReply, "Predict each row.")
_describe("transform", TransformRequest, TransformReply, "Transform each row.")
_describe("inverse_transform", TransformRequest, TransformReply, "Undo a transform.")
