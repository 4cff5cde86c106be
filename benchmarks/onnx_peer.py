"""The peer server: FastAPI and ONNX Runtime, as one would write it by hand."""

import os

import numpy as np
import onnxruntime
from fastapi import FastAPI
from pydantic import BaseModel

onnxruntime.disable_telemetry_events()
session = onnxruntime.InferenceSession(os.environ["PEER_MODEL"])
app = FastAPI()


class Rows(BaseModel):
    X: list[list[float]]


class Labels(BaseModel):
    predictions: list[int]


@app.post("/predict")
async def predict(rows: Rows) -> Labels:
    (labels,) = session.run(["label"], {"X": np.asarray(rows.X, np.float32)})
    return Labels(predictions=labels.tolist())
