"""Makes the estimator of a spec, and the spec of an estimator."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, get_args

import core
from app.errors import InvalidParameter
from app.specs.schemas import CLASSES, Declared, Spec, parse_any, wire_type
from core.base.constraints import Constraint, constraint
from core.base.declaration import LOCAL, check_parameters, parameters
from core.base.wording import listed, shown
from core.compose.columns import Parts
from core.compose.pipeline import Steps, step_names
from core.feature_selection.scoring import SCORE_FUNCTIONS, named_function
from core.metrics.scorers import Scorer
from core.model_selection.folds import Folds
from core.model_selection.grids import frames_of, with_params
from core.numerics.arrays import Array

Labels = Callable[[], Array] | None

_MAPPINGS = ("class_weight", "scoring", "vocabulary", "transformer_weights")
"""The parameters for which a JSON object is a plain mapping, and no spec."""


def build(spec: Spec, labels: Labels = None) -> core.Estimator:
    """The estimator of a spec, checked. `labels` gives what `class_weight`'s keys stand for."""
    model: core.Estimator = _construct(spec, labels)
    _require_on_wire(model)
    model.check_params()
    return model


def build_folds(given: Any) -> Any:
    """What a request's own `cv` stands for."""
    folds = _value("cv", given, None)
    if not (allowed := constraint(Folds)).allows(folds):
        raise InvalidParameter(f"cv must be {allowed.wording}; got {shown(given)}.")
    return folds


def make_servable(model: core.Estimator) -> None:
    """Put back to their defaults the parameters of an imported estimator that are for its user's
    own process, or refuse one on which its answers depend."""
    for name, default, allowed in _narrowed(type(model).__name__):
        value = getattr(model, name)
        if name in ("n_jobs", "verbose", "copy", "prefit"):
            setattr(model, name, default)
        elif name != "dtype" and value != default and not (allowed and allowed.allows(value)):
            raise InvalidParameter(
                f"{type(model).__name__}: {name} cannot be set over HTTP; got {shown(value)}."
            )


def describe(value: Any) -> Any:
    """An estimator, a splitter or a function as the wire spells it; anything else as it is."""
    if isinstance(value, partial):
        return {"type": value.func.__name__, "params": value.keywords}
    if isinstance(value, Scorer):
        return value.name
    if isinstance(value, tuple) and len(value) == 2 and isinstance(value[0], str):  # a step
        return describe(value[1]) | {"name": value[0]} if hasattr(value[1], "fit") else value[1]
    if isinstance(value, tuple) and len(value) == 3 and isinstance(value[0], str):
        return dict(zip(("name", "transformer", "columns"), map(describe, value), strict=True))
    if isinstance(value, slice):
        return [value.start, value.stop]
    if isinstance(value, list):
        return list(map(describe, value))
    if isinstance(value, dict):
        return {label_text(key): describe(item) for key, item in value.items()}
    if type(value) not in CLASSES.values():
        return getattr(value, "__name__", value)
    changed = (
        p
        for p in parameters(type(value))
        if repr(getattr(value, p.name)) != repr(p.default) and LOCAL not in get_args(p.annotation)
    )
    params = {p.name: describe(getattr(value, p.name)) for p in changed}
    return {"type": type(value).__name__, "params": params}


def settings_of(spec: Spec) -> dict[str, Any]:
    """What two specs share if they mean the same estimator, however its defaults are spelled."""
    model = build(spec)
    values = {"": model, **model.get_params()}
    return {key: type(v) if isinstance(v, core.Estimator) else v for key, v in values.items()}


def grid_size(spec: Spec) -> int:
    """The most candidates that a spec's searches try, one inside another, without building any."""

    def size(value: Any) -> int:
        if not isinstance(value, dict | list):
            return 1
        inside = max(map(size, value.values() if isinstance(value, dict) else value), default=1)
        grid = value.get("param_grid", {}) if isinstance(value, dict) else {}
        parts = [
            part for part in (grid if isinstance(grid, list) else [grid]) if isinstance(part, dict)
        ]
        lengths = ([len(v) for v in part.values() if isinstance(v, list)] for part in parts)
        return inside * max(sum(map(math.prod, lengths)), 1)

    return size(spec.model_dump(exclude_unset=True, warnings=False))


def label_text(label: Any) -> str:
    """A label as JSON spells it, without quotes."""
    return str(label).lower() if isinstance(label, bool) else str(label)


def _construct(spec: Declared, labels: Labels) -> Any:
    given = {
        name: _value(name, getattr(spec.params, name), labels)
        for name in getattr(spec.params, "model_fields_set", ())
    }
    if spec.type in SCORE_FUNCTIONS:
        return named_function(spec.type, **given)
    return CLASSES[spec.type](**given)


def _value(name: str, value: Any, labels: Labels) -> Any:
    if isinstance(value, Declared):
        return _construct(value, labels)
    if name == "steps" and isinstance(value, list):
        return _steps(value, labels)
    if name == "transformers" and isinstance(value, list):
        return _parts(value, labels)
    if name == "class_weight" and isinstance(value, dict) and labels:
        return _by_label(value, labels().tolist())
    if name == "param_grid":
        return (
            [_axes(part, labels) for part in value]
            if isinstance(value, list)
            else _axes(value, labels)
        )
    return math.nan if name in ("error_score", "encoded_missing_value") and value is None else value


def _axes(part: Any, labels: Labels) -> Any:
    """A grid's values take any form that the parameter itself would."""

    def read(name: str, value: Any) -> Any:
        if name in ("param_grid", "transformers"):
            raise InvalidParameter(f"param_grid cannot vary {name}.")
        if name == "steps" and isinstance(value, list):
            value = list(map(parse_any, value))
        elif isinstance(value, dict) and name not in _MAPPINGS:
            value = parse_any(value)
        return _value(name, value, labels)

    if not isinstance(part, dict) or not all(isinstance(values, list) for values in part.values()):
        return part  # which the search itself refuses
    return {key: [read(key.rpartition("__")[2], v) for v in values] for key, values in part.items()}


def _steps(specs: Sequence[Declared], labels: Labels) -> Steps:
    names = [getattr(spec, "name", None) for spec in specs]
    defaults = iter(step_names([s.type for s, name in zip(specs, names, strict=True) if not name]))
    return [
        (name or next(defaults), _construct(s, labels))
        for s, name in zip(specs, names, strict=True)
    ]


def _parts(parts: Sequence[Any], labels: Labels) -> Parts:
    kinds = [
        str(getattr(part.transformer, "type", part.transformer)) for part in parts if not part.name
    ]
    defaults = iter(step_names(kinds))
    return [(p.name or next(defaults), _value("", p.transformer, labels), p.columns) for p in parts]


def _by_label(weights: dict[str, Any], labels: list[Any]) -> dict[Any, Any]:
    by_text = {label_text(label): label for label in labels}
    by_text |= {str(int(label)): label for label in labels if isinstance(label, float)}
    for key in weights.keys() - by_text.keys():
        raise InvalidParameter(
            f"class_weight names {shown(key)}, but the labels are {listed(labels)}."
        )
    return {by_text[key]: weight for key, weight in weights.items()}


def _require_on_wire(model: Any, searched: bool = True) -> None:
    """Refuse any value, nested or in a grid, that is out of range or reaches into the server."""
    for nested in (model, *model.get_params().values()):
        if not isinstance(nested, core.Estimator):
            continue
        for name, default, allowed in _narrowed(type(nested).__name__):
            value = getattr(nested, name)
            if value is not default and not (allowed and allowed.allows(value)):
                rule = f"must be {allowed.wording}" if allowed else "cannot be set over HTTP"
                raise InvalidParameter(
                    f"{type(nested).__name__}: {name} {rule}; got {shown(value)}."
                )
        if type(nested) is core.GridSearchCV and searched:
            check_parameters(nested)
            for frame, axes in frames_of(nested.estimator, nested.param_grid):
                first = with_params(frame, {key: values[0] for key, values in axes.items()})
                _require_valid(first, searched=True)
                for key, values in axes.items():
                    for value in values[1:]:
                        _require_valid(with_params(first, {key: value}), searched=False)


def _require_valid(model: Any, searched: bool) -> None:
    _require_on_wire(model, searched)
    for nested in (model, *model.get_params().values()):
        if isinstance(nested, core.Estimator):
            check_parameters(nested)


@cache
def _narrowed(kind: str) -> list[tuple[str, Any, Constraint | None]]:
    """The parameters that take values, which JSON could spell, only in the caller's own process."""
    kinds = (
        (p, wire_type(p.annotation))
        for p in parameters(getattr(core, kind))
        if _has_local(p.annotation)
    )
    return [(p.name, p.default, own and constraint(own)) for p, own in kinds]


def _has_local(annotation: Any) -> bool:
    return annotation is LOCAL or any(map(_has_local, get_args(annotation)))
