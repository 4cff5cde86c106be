"""The type that each column had in `fit`, as far as the first step to read it can tell."""

from typing import Any

from core.base.table import Kind
from core.compose.columns import ColumnTransformer
from core.compose.pipeline import Pipeline
from core.preprocessing.encoders import Encoder
from core.preprocessing.imputer import SimpleImputer
from core.tabular.bayes import MixedNB
from core.tabular.encoder import TableEncoder
from core.text.vectorizers import CountVectorizer

_OF_ROLE: dict[str, Kind] = {"number": "number", "date": "datetime"}


def column_kinds(model: Any) -> list[Kind]:
    """A column of categories counts as text, which is matched to them by what it spells."""
    kinds: list[Kind] = ["number"] * model.n_features_in_
    match model:
        case _ if not model.accepts.table:
            pass
        case Pipeline():
            kinds = column_kinds(next(step for _, step in model.steps if hasattr(step, "fit")))
        case ColumnTransformer():
            kinds = ["text"] * len(kinds)
            for (_, step, _), places in zip(model.transformers_, model._places, strict=True):
                if step != "drop" and places.size:
                    own: Any = (
                        ["number"] * places.size if step == "passthrough" else column_kinds(step)
                    )
                    for place, kind in zip(places, own, strict=True):
                        kinds[place] = kind
        case CountVectorizer() | Encoder():
            kinds = ["text"] * len(kinds)
        case SimpleImputer():
            kinds = ["text" if isinstance(value, str) else "number" for value in model.statistics_]
        case TableEncoder() | MixedNB():
            kinds = [_OF_ROLE.get(role, "text") for role, _ in model._readings] or kinds
            for place in vars(model).get("_flags", ()):
                kinds[place] = "boolean"
        case _:
            members = [member[0] for member in vars(model).get("_members", ())]
            inside = (
                vars(model).get(name) for name in ("pipeline_", "best_estimator_", "estimator_")
            )
            inner = next((own for own in (*members, *inside) if own is not None), None)
            kinds = kinds if inner is None else column_kinds(inner)
    return kinds
