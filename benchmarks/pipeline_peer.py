"""The peer for raw records: a hand-written FastAPI route over a scikit-learn pipeline."""

import os
from typing import Any

import joblib
import pandas as pd
from fastapi import FastAPI
from pydantic import BaseModel

model = joblib.load(os.environ["PEER_MODEL"])
app = FastAPI()


class Records(BaseModel):
    X: list[dict[str, Any]]


@app.post("/predict")
async def predict(body: Records) -> dict[str, list[Any]]:
    return {"predictions": model.predict(pd.DataFrame(body.X)).tolist()}
