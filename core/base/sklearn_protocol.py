"""Everything that scikit-learn asks of a foreign estimator. It is never imported unasked."""

import sys
import warnings
from functools import cache
from typing import Any, TypeVar, cast

from core.base.errors import ConvergenceWarning

E = TypeVar("E", bound=Exception)

_KINDS = ("classifier", "regressor", "outlier_detector")


def tags(model: Any) -> Any:
    """The answer to `__sklearn_tags__`."""
    from sklearn import utils

    roles, accepts = model.roles, model.accepts
    # Three of its checks depend on what only a parameter tells: a model that makes flags of its
    # input scores poorly on blobs, one with a `dtype` drops X's, and an encoder takes codes.
    return utils.Tags(
        estimator_type=next((role for role in _KINDS if role in roles), None),
        target_tags=utils.TargetTags(
            required=model.needs_target, multi_output=model.takes_several_targets
        ),
        requires_fit=model.needs_fit,
        array_api_support=accepts.device,
        classifier_tags=utils.ClassifierTags(
            poor_score=accepts.least is not None
            or hasattr(model, "binarize")
            or "selector" in roles
        )
        if "classifier" in roles
        else None,
        regressor_tags=utils.RegressorTags() if "regressor" in roles else None,
        transformer_tags=(
            utils.TransformerTags(
                preserves_dtype=["float64", "float32"][: 2 - hasattr(model, "dtype")]
            )
            if "transformer" in roles
            else None
        ),
        input_tags=utils.InputTags(
            one_d_array=accepts.vector,
            two_d_array=not accepts.vector,
            sparse=accepts.sparse,
            allow_nan=accepts.missing,
            pairwise=accepts.pairwise,
            categorical=accepts.whole or hasattr(model, "handle_unknown"),
            string=accepts.table,
            positive_only=accepts.least is not None,
        ),
    )


def weight_request(model: Any) -> Any:
    """The answer to `get_metadata_routing`."""
    from sklearn.utils.metadata_routing import MetadataRequest

    request = MetadataRequest(owner=model)
    for method in ("fit", "partial_fit", "score"):
        if hasattr(model, method):
            getattr(request, method).add_request(param="sample_weight", alias=True)
    return request


def group_request(splitter: Any) -> Any:
    """A splitter's answer to `get_metadata_routing`."""
    from sklearn.utils.metadata_routing import MetadataRequest

    request = MetadataRequest(owner=splitter)
    if splitter.uses_groups:
        request.split.add_request(param="groups", alias=True)
    return request


def configured_output() -> str:
    """The container that scikit-learn, if it is in use, is set to have transformers return."""
    sklearn = sys.modules.get("sklearn")
    return str(sklearn.get_config()["transform_output"]) if sklearn else "default"


def routes_metadata() -> bool:
    """Whether scikit-learn is in use, and set to pass weights and groups on by request."""
    sklearn = sys.modules.get("sklearn")
    return bool(sklearn and sklearn.get_config()["enable_metadata_routing"])


def describe_foreign(model: Any) -> tuple[set[str], dict[str, bool]]:
    """The roles of an estimator that is not ours, and the fields of its `Accepts`."""
    roles = {"transformer"} if hasattr(model, "transform") else set()
    if not hasattr(model, "__sklearn_tags__"):
        return roles, {"sparse": True, "missing": True}
    found = model.__sklearn_tags__()
    takes = found.input_tags
    roles |= {found.estimator_type} & set(_KINDS)
    return roles, {"sparse": takes.sparse, "missing": takes.allow_nan, "pairwise": takes.pairwise}


def is_fitted(model: Any) -> bool:
    """Whether any estimator that keeps scikit-learn's conventions can be used."""
    if hasattr(model, "__sklearn_is_fitted__"):
        return bool(model.__sklearn_is_fitted__())
    if hasattr(model, "__sklearn_tags__") and not model.__sklearn_tags__().requires_fit:
        return True
    return any(name.endswith("_") and not name.startswith("__") for name in vars(model))


def recognisable(kind: type[E]) -> type[E]:
    """Our error or warning class, made a kind of its namesake too if scikit-learn is in use.

    That way `except` clauses and warning filters written for scikit-learn keep working.
    """
    theirs = sys.modules.get("sklearn.exceptions")
    return cast(type[E], _both(cast(Any, kind), getattr(theirs, kind.__name__))) if theirs else kind


def warn_unconverged(message: str) -> None:
    """Tell the caller of `fit` that a solver stopped short."""
    warnings.warn(message, recognisable(ConvergenceWarning), stacklevel=6)


@cache
def _both(ours: type, theirs: type) -> type:
    members = {"__module__": ours.__module__, "__reduce__": lambda self: (ours, self.args)}
    return type(ours.__name__, (ours, theirs), members)
