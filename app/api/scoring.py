"""Scoring a model on labelled rows."""

import asyncio
from typing import Annotated, Any

import numpy as np
from fastapi import Response
from pydantic import BaseModel, Field

import core
from app.api.calls import CallDep
from app.api.inference import read_sample, require_method
from app.api.routing import ModelRef, ServicesDep, json_response, new_router
from app.errors import InvalidData, InvalidRequest
from app.registry.loading import Loaded
from app.services import Services
from app.tables.fields import DataFields, Label
from app.tables.limits import require_within
from app.tables.replies import jsonable
from app.tables.selection import as_labels_of
from core.base.notices import collect_notices
from core.base.rows import count_rows
from core.base.targets import read_labels, read_number_columns, read_vector
from core.base.wording import listed
from core.metrics.classification import Outcomes
from core.metrics.scorers import ScorerName, Trial

router = new_router("predictions")


class ScoreRequest(DataFields):
    """Rows with their true targets."""

    scoring: Annotated[list[ScorerName], Field(min_length=1, fail_fast=True)] | None = None
    """The scores to give; by default accuracy for a classifier and r2 for a regressor."""


class ScoreReply(BaseModel):
    """The scores of a version."""

    model: str
    version: int
    rows: int
    scores: dict[str, float | None]
    labels: list[Label] | None = Field(None, description="The confusion matrix's labels, in order.")
    confusion_matrix: list[list[float]] | None = Field(
        None, description="A row for each true label, and a column for each predicted one."
    )
    warnings: list[str] | None = None


@router.post("/models/{ref}/score", response_model=ScoreReply)
async def score(
    ref: ModelRef, body: ScoreRequest, services: ServicesDep, call: CallDep
) -> Response:
    """Score a model on rows whose targets are known."""
    loaded = await services.cache.get(ref)
    call.model = loaded.name
    with collect_notices() as notices:
        reply = await asyncio.to_thread(_score, loaded, body, services)
    call.rows = reply["rows"]
    return json_response(reply | {"warnings": notices} if notices else reply)


def _score(loaded: Loaded, body: ScoreRequest, services: Services) -> dict[str, Any]:
    require_method(loaded, "predict", "be scored")
    if "outlier_detector" in loaded.estimator.roles:
        raise InvalidRequest(
            f"{loaded.name}@{loaded.version} finds outliers and has no target to be scored on. "
            "Ask predict to include decision_scores or sample_scores."
        )
    for name in body.scoring or ():
        if loaded.classes and core.get_scorer(name).needs_probabilities:
            require_method(loaded, "predict_proba", f"be scored by {name}")
    sample = read_sample(body, loaded.inputs, services, with_target=True)
    if sample.y is None:
        raise InvalidData("A score needs the true targets: y with X, or target with a dataset.")
    X = sample.features.for_model(loaded.accepts, loaded.inputs, services.settings)
    rows = count_rows(X)
    y = (read_vector if loaded.classes else read_number_columns)(sample.y, rows, "y")
    y = as_labels_of(loaded.classes, y) if body.dataset else y
    if (targets := loaded.results["predict"][1]) > 1:
        require_within(services.settings, "max_reply_cells", rows * targets, "The values predicted")
    trial = Trial(loaded.estimator, X, y, sample.weights)
    reply: dict[str, Any] = {"model": loaded.name, "version": loaded.version, "rows": rows}
    if loaded.classes is not None:
        reply |= _confusion(trial, loaded.classes, services)
    names = body.scoring or ["r2" if loaded.classes is None else "accuracy"]
    with np.errstate(over="ignore", invalid="ignore"):
        return reply | {
            "scores": {n: jsonable(core.get_scorer(n).score(trial)) for n in dict.fromkeys(names)}
        }


def _confusion(trial: Trial, classes: list[Any], services: Services) -> dict[str, Any]:
    given = read_labels(trial.y, len(trial.y)).classes.tolist()
    if set(given).isdisjoint(classes):
        raise InvalidData(
            f"The labels {listed(given)} share nothing with the model's classes, {listed(classes)}."
        )
    require_within(services.settings, "max_classes", len(given), "The number of labels")
    outcomes = Outcomes.of(trial.y, trial.predictions, trial.sample_weight)
    labels = sorted({*classes, *given})
    return {"labels": labels, "confusion_matrix": jsonable(outcomes.confusion_matrix(labels))}
