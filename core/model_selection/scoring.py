"""What a `scoring` parameter stands for."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, TypeAlias

import numpy as np

from core.base.constraints import Worded
from core.base.errors import ParameterError
from core.base.estimator import Estimator
from core.base.nested import is_ours, roles_of
from core.base.targets import weight_argument
from core.base.wording import shown
from core.metrics.scorers import Scorer, ScorerName, Trial, get_scorer
from core.numerics.arrays import Array

_One: TypeAlias = ScorerName | Callable[..., Any]
_NAMES = "the name of a scorer, such as accuracy, f1_macro, roc_auc, r2 or neg_mean_squared_error"
Scoring: TypeAlias = Annotated[_One | None, Worded(f"{_NAMES}, or (in Python) a function")]
Scorings: TypeAlias = Annotated[
    _One | Sequence[ScorerName] | Mapping[str, _One] | None,
    Worded(f"{_NAMES}, a list or a mapping of them, or (in Python) a function"),
]

ONLY = "score"
"""The name of a score that has no other beside it."""


def scorers_of(scoring: Any, model: Any, classes: Array | None = None) -> dict[str, Any]:
    """The scorers by name, once it is clear that they can score the model."""
    if isinstance(scoring, str) or callable(scoring) or scoring is None:
        scoring = {ONLY: scoring or _default_for(model)}
    elif not isinstance(scoring, Mapping):
        scoring = {name: name for name in scoring}
    if not scoring:
        raise ParameterError("scoring is empty.")
    scorers = {key: get_scorer(s) if isinstance(s, str) else s for key, s in scoring.items()}
    for scorer in scorers.values():
        if isinstance(scorer, Scorer):
            scorer.check(model, roles_of(model), classes)
    return scorers


def scores_of(scorers: Mapping[str, Any], trial: Trial) -> dict[str, float]:
    """Every score of a trial. A function that is the only scorer may give several."""
    scores: dict[str, Any] = {}
    for name, scorer in scorers.items():
        if isinstance(scorer, Scorer):
            value = scorer.score(trial)
        else:
            value = scorer(
                trial.model, trial.X, trial.y, **weight_argument(scorer, trial.sample_weight)
            )
        scores |= value if name == ONLY and isinstance(value, dict) else {name: value}
    for value in scores.values():
        if np.ndim(value) or isinstance(value, str | None):
            raise ParameterError(f"A scorer must give a number, but gave {shown(value)}.")
    return {name: float(value) for name, value in scores.items()}


def own_score(model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    """What the model's `score` gives."""
    return float(model.score(X, y, **weight_argument(model.score, sample_weight)))


def _default_for(model: Any) -> Any:
    if not hasattr(model, "score"):
        raise ParameterError(f"This {type(model).__name__} has no score of its own; give scoring.")
    roles = model.roles if isinstance(model, Estimator) and is_ours(model) else set()
    # The names stand for the same measures, and let a trial's predictions serve more than one.
    if roles and not any(key.endswith("scoring") and v for key, v in model.get_params().items()):
        return "accuracy" if "classifier" in roles else "r2" if "regressor" in roles else own_score
    return own_score
