"""The schema of each estimator, splitter and score function on the wire."""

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
from typing_extensions import TypeAliasType

import core
from app.errors import InvalidParameter
from core.base.constraints import OR_NAN, Worded
from core.base.declaration import LOCAL, REQUIRED, Parameter, descriptions, options, parameters
from core.base.nested import Inner, Wrapped
from core.base.wording import listed, shown
from core.compose.columns import Parts, Remainder
from core.compose.pipeline import Steps
from core.feature_selection.scoring import SCORE_FUNCTIONS
from core.model_selection.folds import Folds
from core.model_selection.splitters import FoldCount
from core.svm.uncalibrated import Uncalibrated

D = TypeVar("D", bound="Declared")

CLASSES: dict[str, type] = {**core.ESTIMATORS, **core.SPLITTERS}


class _Params(BaseModel):
    """The values are checked by the estimator itself, so that library and service agree."""

    model_config = ConfigDict(extra="forbid")
    estimator: ClassVar[str]

    @model_validator(mode="before")
    @classmethod
    def _known_names(cls, given: Any) -> Any:
        if isinstance(given, dict) and (unknown := [k for k in given if k not in cls.model_fields]):
            known = ", ".join(cls.model_fields)
            if "probability" in unknown and issubclass(
                CLASSES.get(cls.estimator, object), Uncalibrated
            ):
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


class Declared(BaseModel):
    """Anything that goes by its type and parameters."""

    model_config = ConfigDict(extra="forbid")

    type: str
    params: Any = None


class Spec(Declared):
    """An estimator on the wire."""

    name: str | None = Field(
        None, description="Its name as a step; by default its type in lower case."
    )


def wire_type(annotation: Any) -> Any:
    """The part of an annotation that JSON can carry, or None."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Callable or annotation is np.random.RandomState:
        return None
    if origin is Annotated and LOCAL in arguments:
        return None
    if origin is Annotated and OR_NAN in arguments:
        return arguments[0] | None
    if origin is Annotated and isinstance(arguments[1], Worded):
        return wire_type(arguments[0])
    if origin in (Union, UnionType):
        return reduce(operator.or_, filter(None, map(wire_type, arguments)))
    if origin is Mapping:
        return dict.__class_getitem__((str, wire_type(arguments[1])))
    if origin is Sequence:
        return list.__class_getitem__(wire_type(arguments[0]))
    if origin is tuple:  # SDK generators handle a list of fixed length better than a tuple
        size = len(arguments)
        return Annotated[
            list.__class_getitem__(arguments[0]), Field(min_length=size, max_length=size)
        ]
    return annotation


def _declared_or(declared: Any, plain: Any) -> Any:
    return Annotated[
        Annotated[declared, Tag("spec")] | Annotated[plain, SkipValidation, Tag("plain")],
        Discriminator(lambda value: "spec" if isinstance(value, dict | BaseModel) else "plain"),
    ]


_Step: Any = _declared_or("EstimatorSpec", Literal["drop", "passthrough"])


class ColumnStep(BaseModel):
    """A transformer and its columns. It may also be written as the list of these three, or as the
    transformer's own spec with `columns` added."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    name: str | None = None
    """By default its type in lower case."""
    transformer: _Step
    columns: Annotated[list[str] | list[int] | str | int, SkipValidation]
    """Their names or positions."""

    @model_validator(mode="before")
    @classmethod
    def _other_forms(cls, given: Any) -> Any:
        if isinstance(given, list) and len(given) == len(cls.model_fields):
            return dict(zip(cls.model_fields, given, strict=True))
        if isinstance(given, dict) and "type" in given:
            inner = {key: given[key] for key in given.keys() - {"name", "columns"}}
            plain = given["type"] in ("drop", "passthrough")
            own = {key: given[key] for key in given.keys() - inner.keys()}
            return own | {"transformer": given["type"] if plain else inner}
        return given


def _field(parameter: Parameter, description: str | None) -> tuple[Any, Any]:
    default = getattr(parameter.default, "__name__", parameter.default)
    default = None if default != default else default
    field = Field(... if default is REQUIRED else default, description=description)
    if parameter.annotation == Steps:
        return list["EstimatorSpec"], field
    if parameter.annotation == Parts:
        return list[ColumnStep], field
    if parameter.annotation == Remainder:
        return _Step, field
    if parameter.annotation == Inner:
        return Optional["EstimatorSpec"], field  # a forward reference has no `|`
    if parameter.annotation == Wrapped:
        return "EstimatorSpec", field
    if parameter.annotation == Folds:
        return FoldsSpec, field
    if parameter.name == "score_func":
        return _declared_or(FunctionSpec, wire_type(parameter.annotation)), field
    return Annotated[wire_type(parameter.annotation), SkipValidation], field


def _spec_model(name: str, cls: Any, base: type[D]) -> type[D]:
    declared = parameters(cls) if name in CLASSES else options(cls)
    texts = descriptions(cls) if name in CLASSES else {}
    fields: dict[str, Any] = {
        parameter.name: _field(parameter, texts.get(parameter.name))
        for parameter in declared
        if LOCAL not in get_args(parameter.annotation) and parameter.name != "sample_weight"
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


def _one_of(name: str, models: Iterable[type]) -> Any:
    """The name makes it one schema, however many fields refer to it."""
    named: Any = TypeAliasType
    return named(name, Annotated[reduce(operator.or_, models), Field(discriminator="type")])


_SPLITTERS = {name: _spec_model(name, cls, Declared) for name, cls in core.SPLITTERS.items()}
_FUNCTIONS = {name: _spec_model(name, own, Declared) for name, own in SCORE_FUNCTIONS.items()}
FunctionSpec: Any = _one_of("FunctionSpec", _FUNCTIONS.values())
_ListedFolds = list[Annotated[list[list[int]], Field(min_length=2, max_length=2)]]
FoldsSpec: Any = _declared_or(
    _one_of("SplitterSpec", _SPLITTERS.values()), FoldCount | _ListedFolds | None
)
SPECS = {name: _spec_model(name, cls, Spec) for name, cls in core.ESTIMATORS.items()}
EstimatorSpec: Any = _one_of("EstimatorSpec", SPECS.values())
_EVERY: dict[str, type[Declared]] = {**SPECS, **_SPLITTERS, **_FUNCTIONS}
ColumnStep.model_rebuild()
for _model in SPECS.values():
    _model.model_rebuild()


def parse(document: dict[str, Any]) -> Spec:
    """A spec as a version's record holds it."""
    return SPECS[document["type"]].model_validate(document)


def parse_any(document: Any) -> Declared:
    """An estimator, a splitter or a function, where no schema says which it is to be."""
    kind = document.get("type") if isinstance(document, dict) else None
    if not isinstance(kind, str) or kind not in _EVERY:
        raise InvalidParameter(
            f"param_grid holds {shown(document)}, which has no known type; see /v1/estimators."
        )
    return _EVERY[kind].model_validate(document)


def calibration_advice(spec: dict[str, Any]) -> str:
    """How to get probabilities from the classifier of a spec."""
    inner = _without(spec, "decision_function_shape")
    wrapped = {"type": "CalibratedClassifierCV", "params": {"estimator": inner, "ensemble": False}}
    return f"For probabilities, put this in its place: {json.dumps(wrapped)}"


def _without(value: Any, key: str) -> Any:
    if isinstance(value, dict):
        return {name: _without(item, key) for name, item in value.items() if name != key}
    return [_without(item, key) for item in value] if isinstance(value, list) else value
