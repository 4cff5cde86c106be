"""The peer for every estimator: hand-written FastAPI routes over scikit-learn's models."""

import os
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from fastapi import FastAPI, Request, Response
from pydantic import BaseModel

models = {path.stem: joblib.load(path) for path in Path(os.environ["PEER_MODEL"]).glob("*.joblib")}
app = FastAPI()


class Rows(BaseModel):
    X: list[list[float | None]] | list[str]


class Tensor(BaseModel):
    name: str
    shape: list[int]
    datatype: str
    data: list[Any]


class Inputs(BaseModel):
    inputs: list[Tensor]


def _dense(values: Any) -> Any:
    return values.toarray() if sp.issparse(values) else values.reshape(len(values), -1)


@app.post("/json/{name}/{method}")
async def rows(name: str, method: str, body: Rows) -> dict[str, Any]:
    X = body.X if isinstance(body.X[0], str) else np.array(body.X, float)
    found = getattr(models[name], method)(X)
    if sp.issparse(found):
        parts = {part: getattr(found, part).tolist() for part in ("data", "indices", "indptr")}
        return {"X": {"shape": found.shape, **parts}}
    return {"predictions" if method == "predict" else "X": found.tolist()}


@app.post("/arrow/{name}/{method}")
async def arrow(name: str, method: str, request: Request) -> Response:
    table = pa.ipc.open_stream(await request.body()).read_all()
    is_text = table.schema.types[0] == pa.string()
    X = table[0].to_pylist() if is_text else np.column_stack([c.to_numpy() for c in table.columns])
    found = _dense(getattr(models[name], method)(X))
    reply, sink = pa.table({f"x{j}": c for j, c in enumerate(found.T)}), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, reply.schema) as writer:
        writer.write_table(reply)
    return Response(sink.getvalue().to_pybytes(), media_type=request.headers["accept"])


@app.post("/v2/{name}/{method}")
async def infer(name: str, method: str, body: Inputs) -> dict[str, Any]:
    (given,) = body.inputs
    is_text = given.datatype == "BYTES"
    X = given.data if is_text else np.array(given.data, float).reshape(given.shape)
    found = _dense(getattr(models[name], method)(X))
    kind = "FP64" if found.dtype.kind == "f" else "INT64"
    output = {"name": method, "shape": found.shape, "datatype": kind}
    return {"model_name": name, "outputs": [output | {"data": found.ravel().tolist()}]}
