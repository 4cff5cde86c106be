"""The Open Inference Protocol over REST, with its extension for binary tensors."""

import asyncio
import re
from importlib.metadata import version as version_of
from typing import Annotated, Any, NotRequired

import numpy as np
from fastapi import Path
from pydantic import BaseModel, Field, TypeAdapter
from typing_extensions import TypedDict

from app.api.calls import Call
from app.api.inference import Question, Reply, require_method
from app.api.routing import ServicesDep, new_router, parse_json
from app.errors import InvalidRequest
from app.registry.loading import Loaded
from app.services import Services
from app.tables.replies import to_json
from app.tables.tensors import Tensor, datatype_of, read_tensors, write_tensor
from core.numerics.arrays import to_dense

PATH = re.compile(r"/v2/models/([^/]+)(?:/versions/([^/]+))?/infer")

router, described = new_router("open_inference", "/v2"), new_router("open_inference", "/v2")

_JSON_LENGTH = b"inference-header-content-length"
_OF_KIND = {"integer": "INT64", "number": "FP64", "boolean": "BOOL"}
Name = Annotated[str, Path(description="A model's name, or any reference to a version.")]
Number = Annotated[str, Path(description="A version's number, or an alias.")]


class WantedOutput(TypedDict):
    """A method of the model, such as predict, predict_proba or transform."""

    name: str
    parameters: NotRequired[dict[str, Any] | None]


class InferRequest(TypedDict):
    """One matrix under any name, or an input for each column."""

    id: NotRequired[str | None]
    parameters: NotRequired[dict[str, Any] | None]
    inputs: Annotated[list[Tensor], Field(min_length=1, fail_fast=True)]
    outputs: NotRequired[Annotated[list[WantedOutput], Field(max_length=20)] | None]


class InferReply(BaseModel):
    """The outputs, each with a row for each row of the input."""

    model_name: str
    model_version: str
    id: str | None = None
    parameters: dict[str, str] | None = Field(None, description="Any `warnings`.")
    outputs: list[Tensor]


class TensorMetadata(BaseModel):
    """An input or an output. A length of -1 is any."""

    name: str
    datatype: str
    shape: list[int]


class ModelMetadata(BaseModel):
    """A version's columns and methods, and the numbers of the model's first thousand versions."""

    name: str
    versions: list[str]
    platform: str = "fitserve"
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ServerMetadata(BaseModel):
    """What serves."""

    name: str = "fitserve"
    version: str
    extensions: list[str] = ["binary_tensor_data"]


class Liveness(BaseModel):
    """The process answers."""

    live: bool = True


class Readiness(BaseModel):
    """The server, or a model, can answer."""

    ready: bool = True


class ModelReadiness(Readiness):
    """A model can answer."""

    name: str


_REQUEST = TypeAdapter(InferRequest)


class TensorCodec:
    """Reads and writes tensors."""

    is_binary = False  # a body that says so may still be mostly JSON

    def __init__(self, call: Call, body: bytes, loaded: Loaded, services: Services) -> None:
        self._call, self._body, self._loaded, self._settings = call, body, loaded, services.settings

    def question(self) -> Question:
        """The question."""
        body, loaded, given = self._body, self._loaded, self._call.headers.get(_JSON_LENGTH)
        if given is not None and not (
            given.isdigit() and len(given) < 19 and int(given) <= len(body)
        ):
            raise InvalidRequest("Inference-Header-Content-Length must be the length of the JSON.")
        end = int(given or 0) or len(body)
        self._request = request = _REQUEST.validate_python(parse_json(body[:end], self._settings))
        usual = "transform" if "predict" not in loaded.methods and loaded.outputs else "predict"
        outputs = request.get("outputs") or [WantedOutput(name=usual)]
        self._wanted = {own["name"]: own.get("parameters") or {} for own in outputs}
        for name in self._wanted:
            require_method(loaded, name, f"give the output {name[:60]!r}")
            if name == "inverse_transform":
                raise InvalidRequest("inverse_transform takes other columns; use it under /v1.")
        features = read_tensors(
            request["inputs"], memoryview(body)[end:], loaded.inputs, self._settings
        )
        return Question(features, tuple(self._wanted))

    quick_question = question

    def reply(self, question: Question, results: dict[str, Any], notices: list[str]) -> Reply:
        """The JSON, and after it the bytes of the outputs that were asked for as such."""
        usually = (self._request.get("parameters") or {}).get("binary_data_output")
        written = (
            write_tensor(name, to_dense(results[name]), bool(own.get("binary_data", usually)))
            for name, own in self._wanted.items()
        )
        outputs, tails = zip(*written, strict=True)
        document = {
            "model_name": self._loaded.name,
            "model_version": str(self._loaded.version),
            "outputs": outputs,
        }
        if (id := self._request.get("id")) is not None:
            document["id"] = id
        if notices:
            document["parameters"] = {"warnings": " ".join(notices)}
        head = to_json(document)
        if all("data" in output for output in outputs):
            return head, [(b"content-type", b"application/json")]
        headers = [
            (b"content-type", b"application/octet-stream"),
            (_JSON_LENGTH, b"%d" % len(head)),
        ]
        return b"".join((head, *tails)), headers


@router.get("")
def get_server_metadata() -> ServerMetadata:
    """See what serves."""
    return ServerMetadata(version=version_of("fitserve"))


@router.get("/health/live")
async def is_server_live() -> Liveness:
    """Whether the process answers."""
    return Liveness()


@router.get("/health/ready")
def is_server_ready(services: ServicesDep) -> Readiness:
    """As `/health/ready`."""
    services.check()
    return Readiness()


@router.get("/models/{name}")
async def get_model_metadata(name: Name, services: ServicesDep) -> ModelMetadata:
    """Describe the newest version's inputs and outputs."""
    loaded = await services.cache.get(name)
    inputs = [
        TensorMetadata(name=column, datatype=_OF_KIND.get(kind, "BYTES"), shape=[-1, 1])
        for column, kind in zip(loaded.inputs.names, loaded.inputs.types, strict=True)
    ]
    outputs = [
        TensorMetadata(name=method, datatype=datatype_of(np.empty(0, kind)), shape=[-1, width])
        for method, (kind, width) in loaded.results.items()
    ]
    numbers = await asyncio.to_thread(services.models.numbers, loaded.name, 1000)
    return ModelMetadata(
        name=loaded.name, versions=list(map(str, numbers)), inputs=inputs, outputs=outputs
    )


@router.get("/models/{name}/versions/{version}")
async def get_version_metadata(name: Name, version: Number, services: ServicesDep) -> ModelMetadata:
    """Describe a version's inputs and outputs."""
    return await get_model_metadata(f"{name}@{version}", services)


@router.get("/models/{name}/ready")
async def is_model_ready(name: Name, services: ServicesDep) -> ModelReadiness:
    """Load the newest version, if it is not in memory."""
    return ModelReadiness(name=(await services.cache.get(name)).name)


@router.get("/models/{name}/versions/{version}/ready")
async def is_version_ready(name: Name, version: Number, services: ServicesDep) -> ModelReadiness:
    """Load a version, if it is not in memory."""
    return await is_model_ready(f"{name}@{version}", services)


@described.post("/models/{name}/infer", response_model=InferReply)
def infer(name: Name, body: InferRequest) -> None:
    """Ask the newest version. The default output is predict or, for a transformer, transform."""


@described.post("/models/{name}/versions/{version}/infer", response_model=InferReply)
def infer_version(name: Name, version: Number, body: InferRequest) -> None:
    """Ask a version."""
