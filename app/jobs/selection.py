"""What a selection answers."""

from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

import core
from app.tables.replies import jsonable
from core.numerics.arrays import Array


class FeatureReport(BaseModel):
    """What a selector made of one column."""

    name: str
    selected: bool
    score: float | None
    p_value: float | None
    rank: int | None


class ScoreCurve(BaseModel):
    """The cross-validated score against the number of columns."""

    n_features: list[int]
    mean_test_score: list[float | None]
    std_test_score: list[float | None]


class SelectReply(BaseModel):
    """The chosen columns, and the figures for all of them."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    selected: list[str]
    features: list[FeatureReport]
    cv_results: ScoreCurve | None = None
    """From RFECV and SequentialFeatureSelector."""
    warnings: list[str]
    model: str | None = None
    """With `save_as`, where the selector is kept."""
    version: int | None = None


def selector_of(model: Any) -> Any:
    """The model or, if it is a pipeline, its last step."""
    return selector_of(model.steps[-1][1]) if isinstance(model, core.Pipeline) else model


def report(model: Any, names: tuple[str, ...], notes: list[str]) -> dict[str, Any]:
    """A `SelectReply` as plain values, which are far quicker for a million columns."""
    selector, seen = selector_of(model), _names_at_the_end(model, np.array(names, object)).tolist()
    scores, p_values, ranks, curve = selector.findings()

    def figures(values: Array | None) -> list[Any]:
        return [None] * len(seen) if values is None else list(jsonable(values).tolist())

    columns = (selector.get_support().tolist(), *map(figures, (scores, p_values, ranks)))
    features = [
        {"name": name, "selected": kept, "score": score, "p_value": p_value, "rank": rank or None}
        for name, kept, score, p_value, rank in zip(seen, *columns, strict=True)
    ]
    if len(seen) < len(names) and (by_name := dict(zip(seen, features, strict=True))).keys() < set(
        names
    ):
        dropped = dict.fromkeys(FeatureReport.model_fields) | {
            "selected": False
        }  # by an earlier step
        features = [by_name.get(name) or dropped | {"name": name} for name in names]
    selected = [feature["name"] for feature in features if feature["selected"]]
    empty = ["No column passed the selector's rule."] * (not selected)
    return {
        "selected": selected,
        "features": features,
        "cv_results": curve and {key: jsonable(values).tolist() for key, values in curve.items()},
        "warnings": notes + empty,
        "model": None,
        "version": None,
    }


def _names_at_the_end(model: Any, names: Array) -> Array:
    """The names of the columns that the last step gets."""
    if not isinstance(model, core.Pipeline):
        return names
    return _names_at_the_end(model.steps[-1][1], model[:-1].get_feature_names_out(names))
