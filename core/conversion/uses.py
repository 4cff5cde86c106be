"""What each column held in `fit`, as far as the steps that read it can tell."""

from datetime import date
from typing import Any, NamedTuple

import numpy as np

from core.base.table import Kind
from core.compose.columns import ColumnTransformer
from core.compose.pipeline import Pipeline
from core.numerics.arrays import Array
from core.preprocessing.categories import as_cells
from core.preprocessing.encoders import Encoder
from core.preprocessing.imputer import SimpleImputer
from core.tabular.bayes import MixedNB
from core.tabular.encoder import TableEncoder
from core.text.vectorizers import CountVectorizer

_OF_ROLE: dict[str, Kind] = {"number": "number", "date": "datetime"}
_INSIDE = ("pipeline_", "best_estimator_", "estimator_")


class Use(NamedTuple):
    """How a column is read. Categories count as text, matched to them by what it spells."""

    kind: Kind
    categories: tuple[Any, ...] = ()


def column_uses(model: Any) -> list[Use]:
    """A column that is read in several ways has the strictest kind, and one that is not, text."""
    if not model.accepts.table:
        return [Use("number")] * int(model.n_features_in_)
    found = []
    for column in range(model.n_features_in_):
        uses, kept = _follow(model, column)
        kinds = {use.kind for use in uses} or {"number" if kept else "text"}
        kind: Any = next(own for own in ("number", "datetime", "text") if own in kinds)
        found.append(Use(kind, tuple(category for use in uses for category in use.categories)))
    return found


def _follow(model: Any, column: int) -> tuple[list[Use], list[int]]:
    """The uses of a column in a model, and the outputs that still hold its own values."""
    uses: list[Use] = []
    match model:
        case None | "passthrough":
            return [], [column]
        case "drop":
            return [], []
        case _ if not model.accepts.table:
            return [Use("number")], []
        case Pipeline():
            places = [column]
            for _, step in model.steps:
                each = [_follow(step, place) for place in places]
                uses += [use for own, _ in each for use in own]
                places = [place for _, own in each for place in own]
            return uses, places
        case ColumnTransformer():
            places = []
            for (name, step, _), given in zip(model.transformers_, model._places, strict=True):
                for own, kept in (_follow(step, int(k)) for k in np.flatnonzero(given == column)):
                    uses += own
                    places += [model.output_indices_[name].start + place for place in kept]
            return uses, places
        case SimpleImputer():
            is_text = isinstance(model.statistics_[column], str)
            uses = [Use("text")] * is_text + [Use("number")] * (model.statistics_.dtype != object)
            return uses, np.flatnonzero(model._kept == column).tolist()
        case Encoder():
            levels = model.categories_[column]
            dated = any(isinstance(level, date) for level in as_cells(levels[:1]))
            return [Use("datetime" if dated else "text", tuple(levels))], []
        case CountVectorizer():
            return [Use("text")], []
        case TableEncoder():
            coded = [own[2] for own in model._choices if own[0] == column]
            return [_use_of_reading(model._readings, column, coded)], []
        case MixedNB():
            coded = [own[0] for j, own in model._categories.items() if j == column]
            return [_use_of_reading(model._readings, column, coded)], []
    members = [member[0] for member in vars(model).get("_members", ())]
    inner = next(
        (own for own in (*members, *map(vars(model).get, _INSIDE)) if own is not None), None
    )
    return ([Use("number")], []) if inner is None else _follow(inner, column)


def _use_of_reading(readings: list[tuple[Any, ...]], column: int, coded: list[Array]) -> Use:
    role = readings[column][0] if readings else "number"
    return Use(_OF_ROLE.get(role, "text"), tuple(level for own in coded for level in own))
