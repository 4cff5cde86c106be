"""`{"type", "params"}` to estimators and their schemas, all derived from core's declarations."""

import inspect
import json
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from types import UnionType
from typing import Annotated, Any, ClassVar, Literal, Optional, TypeVar, Union, get_args, get_origin

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    SkipValidation,
    Tag,
    create_model,
    model_validator,
)

import core
from app.errors import InvalidParameter
from core.base.declaration import LOCAL, REQUIRED, Parameter, descriptions, parameters
from core.base.nested import Inner
from core.base.table import listed, shown
from core.compose.pipeline import Steps, step_names
from core.model_selection.folds import Folds
from core.model_selection.splitters import FoldCount
from core.numerics.arrays import Array
from core.svm.uncalibrated import Uncalibrated

D = TypeVar("D", bound="_Declared")

_CLASSES: dict[str, type] = {**core.ESTIMATORS, **core.SPLITTERS}


class _Params(BaseModel):
    """The values are checked by the estimator itself, so that library and service agree."""

    model_config = ConfigDict(extra="forbid")
    estimator: ClassVar[str]

    @model_validator(mode="before")
    @classmethod
    def _known_names(cls, given: Any) -> Any:
        if isinstance(given, dict) and (unknown := [k for k in given if k not in cls.model_fields]):
            known = ", ".join(cls.model_fields)
            if "probability" in unknown and issubclass(_CLASSES[cls.estimator], Uncalibrated):
                rest = {key: value for key, value in given.items() if key not in unknown}
                advice = calibration_advice({"type": cls.estimator, "params": rest})
                raise InvalidParameter(f"{cls.estimator} has no parameter 'probability'. {advice}")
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


class _Declared(BaseModel):
    model_config = ConfigDict(extra="forbid")

    type: str
    params: Any = None


class Spec(_Declared):
    """An estimator on the wire."""

    name: str | None = Field(
        None, description="Its name as a step; by default its type in lower case."
    )


def _wire_type(annotation: Any) -> Any:
    """The part of an annotation that JSON can carry, or None."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Callable or annotation is np.random.RandomState:
        return None
    if origin in (Union, UnionType):
        return reduce(operator.or_, filter(None, map(_wire_type, arguments)))
    if origin is Mapping:
        return dict.__class_getitem__((str, arguments[1]))
    if origin is Sequence:
        return list.__class_getitem__(arguments[0])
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
    if parameter.annotation == Inner:
        return Optional["EstimatorSpec"], field  # a forward reference has no `|`
    if parameter.annotation == Folds:
        return FoldsSpec, field
    return Annotated[_wire_type(parameter.annotation), SkipValidation], field


def _spec_model(name: str, cls: type, base: type[D]) -> type[D]:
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
        name, __base__=base, __module__=__name__, __doc__=inspect.getdoc(cls), **own
    )


def _one_of(models: Iterable[type]) -> Any:
    return Annotated[reduce(operator.or_, models), Field(discriminator="type")]


SplitterSpec: Any = _one_of(_spec_model(*item, _Declared) for item in core.SPLITTERS.items())
_ListedFolds = list[Annotated[list[list[int]], Field(min_length=2, max_length=2)]]
FoldsSpec: Any = Annotated[
    Annotated[SplitterSpec, Tag("splitter")]
    | Annotated[FoldCount | _ListedFolds | None, SkipValidation, Tag("plain")],
    Discriminator(lambda value: "splitter" if isinstance(value, dict | BaseModel) else "plain"),
]
SPECS = {name: _spec_model(name, cls, Spec) for name, cls in core.ESTIMATORS.items()}
EstimatorSpec: Any = _one_of(SPECS.values())
for _model in SPECS.values():
    _model.model_rebuild()


def build(spec: Spec, labels: Callable[[], Array] | None = None) -> core.Estimator:
    """The estimator of a spec, checked. `labels` gives what `class_weight`'s keys stand for."""
    model: core.Estimator = _construct(spec, labels)
    model.check_params()
    return model


def parse(document: dict[str, Any]) -> Spec:
    """A spec as a version's record holds it."""
    return SPECS[document["type"]].model_validate(document)


def settings_of(spec: Spec) -> dict[str, Any]:
    """What two specs share if they mean the same estimator, however its defaults are spelled."""
    model = build(spec)
    values = {"": model, **model.get_params()}
    return {key: type(v) if isinstance(v, core.Estimator) else v for key, v in values.items()}


def _construct(spec: _Declared, labels: Callable[[], Array] | None) -> Any:
    cls = _CLASSES[spec.type]
    given = {key: getattr(spec.params, key) for key in getattr(spec.params, "model_fields_set", ())}
    for parameter in parameters(cls):
        value = given.get(parameter.name)
        if parameter.annotation == Steps:
            given[parameter.name] = _steps(given[parameter.name], labels)
        elif isinstance(value, _Declared):
            given[parameter.name] = _construct(value, labels)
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


def calibration_advice(spec: dict[str, Any]) -> str:
    """How to get probabilities from the classifier of a spec."""
    inner = _without(spec, "decision_function_shape")
    wrapped = {"type": "CalibratedClassifierCV", "params": {"estimator": inner, "ensemble": False}}
    return f"For probabilities, put this in its place: {json.dumps(wrapped)}"


def _without(value: Any, key: str) -> Any:
    if isinstance(value, dict):
        return {name: _without(item, key) for name, item in value.items() if name != key}
    return [_without(item, key) for item in value] if isinstance(value, list) else value


def label_text(label: Any) -> str:
    """A label as JSON spells it, without quotes."""
    return str(label).lower() if isinstance(label, bool) else str(label)
