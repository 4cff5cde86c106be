"""`{"type", "params"}` to estimators and their schemas, all derived from core's declarations."""

import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from types import UnionType
from typing import Annotated, Any, ClassVar, Literal, Union, get_args, get_origin

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, SkipValidation, create_model, model_validator

import core
from app.errors import InvalidParameter
from core.base.declaration import LOCAL, REQUIRED, Parameter, descriptions, parameters
from core.base.table import listed, shown
from core.compose.pipeline import Steps, step_names
from core.numerics.arrays import Array


class _Params(BaseModel):
    """The values are checked by the estimator itself, so that library and service agree."""

    model_config = ConfigDict(extra="forbid")
    estimator: ClassVar[str]

    @model_validator(mode="before")
    @classmethod
    def _known_names(cls, given: Any) -> Any:
        if isinstance(given, dict) and (unknown := [k for k in given if k not in cls.model_fields]):
            known = ", ".join(cls.model_fields)
            raise InvalidParameter(
                f"{cls.estimator} has no parameter {listed(unknown)}; it has {known}."
            )
        return _within_json(given)


def _within_json(value: Any) -> Any:
    """JavaScript writes 1e20 as an integer; past 64 bits, one is taken as the number it is."""
    if isinstance(value, dict):
        return {key: _within_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_within_json, value))
    return float(str(value)) if isinstance(value, int) and abs(value) >= 2**63 else value


class Spec(BaseModel):
    """An estimator on the wire."""

    model_config = ConfigDict(extra="forbid")

    type: str
    name: str | None = Field(
        None, description="Its name as a step; by default its type in lower case."
    )
    params: Any = None


def _wire_type(annotation: Any) -> Any:
    """The part of an annotation that JSON can carry, or None."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Callable or annotation is np.random.RandomState:
        return None
    if origin in (Union, UnionType):
        return reduce(operator.or_, filter(None, map(_wire_type, arguments)))
    if origin is Mapping:
        return dict.__class_getitem__((str, arguments[1]))
    if origin is tuple:  # SDK generators handle a list of fixed length better than a tuple
        size = len(arguments)
        return Annotated[
            list.__class_getitem__(arguments[0]), Field(min_length=size, max_length=size)
        ]
    return annotation


def _field(parameter: Parameter, description: str) -> tuple[Any, Any]:
    default = getattr(parameter.default, "__name__", parameter.default)
    field = Field(... if default is REQUIRED else default, description=description)
    if parameter.annotation == Steps:
        return list["EstimatorSpec"], field
    return Annotated[_wire_type(parameter.annotation), SkipValidation], field


def _spec_model(name: str, cls: type[core.Estimator]) -> type[Spec]:
    fields: dict[str, Any] = {
        parameter.name: _field(parameter, descriptions(cls)[parameter.name])
        for parameter in parameters(cls)
        if LOCAL not in get_args(parameter.annotation)
    }
    params = create_model(f"{name}Params", __base__=_Params, __module__=__name__, **fields)
    params.estimator = name
    required = any(field.is_required() for _, field in fields.values())
    own: dict[str, Any] = {
        "type": (Literal[name], ...),
        "params": (params, ...) if required else (params | None, None),
    }
    return create_model(
        name, __base__=Spec, __module__=__name__, __doc__=inspect.getdoc(cls), **own
    )


SPECS = {name: _spec_model(name, cls) for name, cls in core.ESTIMATORS.items()}
EstimatorSpec: Any = Annotated[reduce(operator.or_, SPECS.values()), Field(discriminator="type")]
for _model in SPECS.values():
    _model.model_rebuild()


def build(spec: Spec, labels: Callable[[], Array] | None = None) -> core.Estimator:
    """The estimator of a spec, checked. `labels` gives what `class_weight`'s keys stand for."""
    model = _construct(spec, labels)
    model.check_params()
    return model


def _construct(spec: Spec, labels: Callable[[], Array] | None) -> core.Estimator:
    cls = core.ESTIMATORS[spec.type]
    given = {key: getattr(spec.params, key) for key in getattr(spec.params, "model_fields_set", ())}
    for parameter in parameters(cls):
        value = given.get(parameter.name)
        if parameter.annotation == Steps:
            given[parameter.name] = _steps(given[parameter.name], labels)
        elif parameter.name == "class_weight" and isinstance(value, dict) and labels:
            given[parameter.name] = _by_label(value, labels().tolist())
    return cls(**given)


def _steps(specs: Sequence[Spec], labels: Callable[[], Array] | None) -> Steps:
    defaults = iter(step_names([spec.type for spec in specs if not spec.name]))
    return [(spec.name or next(defaults), _construct(spec, labels)) for spec in specs]


def _by_label(weights: dict[str, Any], labels: list[Any]) -> dict[Any, Any]:
    by_text = {label_text(label): label for label in labels}
    by_text |= {str(int(label)): label for label in labels if isinstance(label, float)}
    for key in weights.keys() - by_text.keys():
        raise InvalidParameter(
            f"class_weight names {shown(key)}, but the labels are {listed(labels)}."
        )
    return {by_text[key]: weight for key, weight in weights.items()}


def label_text(label: Any) -> str:
    """A label as JSON spells it, without quotes."""
    return str(label).lower() if isinstance(label, bool) else str(label)
