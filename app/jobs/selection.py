"""What a selection answers."""

from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

import core
from app.errors import InvalidRequest
from app.registry.evaluations import PreparedColumn
from app.registry.versions import Inputs
from app.tables.replies import jsonable
from core.numerics.arrays import Array, Indices


class FeatureReport(BaseModel):
    """What a selector made of one column. With `prepare`, there is one for each encoded column."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    name: str
    """The column of the data."""
    encoded: str | None = None
    """With `prepare`, the name of what it became, such as Sex_female; null if it was left out."""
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
    preparation: list[PreparedColumn] | None = None
    warnings: list[str]
    model: str | None = None
    """With `save_as`, where the selector is kept."""
    version: int | None = None


def require_selector(model: Any) -> None:
    """Refuse a model that does not end in a selector."""
    if "selector" not in (last := _selector_of(model)).roles:
        raise InvalidRequest(
            f"{type(last).__name__} is not a selector; see the roles in /v1/estimators."
        )


def _selector_of(model: Any) -> Any:
    """The model or, if it is a pipeline or is prepared, what comes last in it."""
    if isinstance(model, core.Prepared):
        return _selector_of(getattr(model, "pipeline_", model.model))
    return _selector_of(model.steps[-1][1]) if isinstance(model, core.Pipeline) else model


def report(model: Any, inputs: Inputs, notes: list[str]) -> dict[str, Any]:
    """A `SelectReply` as plain values, which are far quicker for a million columns."""
    selector, names = _selector_of(model), np.array(inputs.columns, object)
    seen, sources = _trace(getattr(model, "pipeline_", model), names, np.arange(names.size))
    scores, p_values, ranks, curve = selector.findings()

    def figures(values: Array | None) -> list[Any]:
        return [None] * len(seen) if values is None else list(jsonable(values).tolist())

    encoded = (
        [None] * len(seen)
        if sources is None or (np.array_equal(names[sources], seen) and inputs.preparation is None)
        else seen.tolist()
    )
    columns = (
        (seen if sources is None else names[sources]).tolist(),
        encoded,
        selector.get_support().tolist(),
        *map(figures, (scores, p_values, ranks)),
    )
    features = [
        {
            "name": name,
            "encoded": own,
            "selected": kept,
            "score": score,
            "p_value": p,
            "rank": rank or None,
        }
        for name, own, kept, score, p, rank in zip(*columns, strict=True)
    ]
    if sources is not None and not np.array_equal(sources, np.arange(names.size)):
        dropped = np.setdiff1d(np.arange(names.size), sources)  # by an earlier step
        blank = dict.fromkeys(FeatureReport.model_fields) | {"selected": False}
        features += [blank | {"name": name} for name in names[dropped]]
        features = [features[k] for k in np.argsort(np.append(sources, dropped), kind="stable")]
    selected = list({feature["name"]: None for feature in features if feature["selected"]})
    return {
        "selected": selected,
        "features": features,
        "cv_results": curve and {key: jsonable(values).tolist() for key, values in curve.items()},
        "preparation": inputs.preparation
        and [column.model_dump() for column in inputs.preparation],
        "warnings": notes + ["No column passed the selector's rule."] * (not selected),
        "model": None,
        "version": None,
    }


def _trace(model: Any, names: Array, sources: Indices | None) -> tuple[Array, Indices | None]:
    """The names of the columns that the last step gets and, if they are known, their sources."""
    if not isinstance(model, core.Pipeline):
        return names, sources
    for step in (step for _, step in model.steps[:-1] if not isinstance(step, str)):
        given, names = names, step.get_feature_names_out(names)
        places = dict(zip(given.tolist(), range(given.size), strict=True))
        own = (
            step.sources_
            if hasattr(step, "sources_")
            else np.array([places.get(name, -1) for name in names], np.intp)
        )
        sources = None if sources is None or (own < 0).any() else sources[own]
    return _trace(model.steps[-1][1], names, sources)
