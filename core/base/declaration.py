"""An estimator is declared once; its constructor, checks, schema and reference follow from that."""

import ast
import dataclasses
import inspect
import itertools
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, TypeVar, dataclass_transform

from annotated_types import Ge, Gt, Le

from core.base.constraints import Constraint, constraint
from core.base.errors import ParameterError
from core.base.wording import shown

T = TypeVar("T")
_once_a_class: Callable[[Callable[[Any], T]], Callable[[type], T]] = cache

LOCAL = "local"
"""In `Annotated`, marks a parameter that means something only inside the caller's process."""

Positive: TypeAlias = Annotated[float, Gt(0)]
NonNegative: TypeAlias = Annotated[float, Ge(0)]
Finite: TypeAlias = Annotated[float, Ge(-1e300), Le(1e300)]
Fraction: TypeAlias = Annotated[float, Ge(0), Le(1)]
Share: TypeAlias = Annotated[float, Gt(0), Le(1)]

REQUIRED = dataclasses.MISSING


class Parameter(NamedTuple):
    """One constructor parameter."""

    name: str
    annotation: Any
    default: Any
    constraint: Constraint


Jobs: TypeAlias = Annotated[int | None, LOCAL]
Verbose: TypeAlias = Annotated[bool | int, LOCAL]
EXPORTED: dict[str, Any] = {}
"""The package's public members by name. It fills this in, for the modules beneath it."""


class derived(cached_property[T]):
    """An attribute computed from the fitted ones: built again when they change, and never saved."""


class derived_late(derived[T]):
    """One that few callers need, so that it is built on first use, and not by `fit`."""


def fitted(form: Any = Any, *, init: Literal[False] = False) -> Any:
    """Declare an attribute that `fit` sets. It is public if its name ends in an underscore.

    One that compiled code reads needs its form (`core.base.forms`).
    """
    return dataclasses.field(init=init, metadata={"form": form})


_HOMES: dict[type, str] = {}


@dataclass_transform(
    kw_only_default=True, eq_default=False, field_specifiers=(fitted, dataclasses.field)
)
def estimator(cls: type[T]) -> type[T]:
    """Make each annotated class attribute a keyword parameter, described by the string below it."""
    _HOMES[cls] = cls.__module__
    return dataclasses.dataclass(kw_only=True, eq=False, repr=False)(cls)


@_once_a_class
def parameters(cls: Any) -> tuple[Parameter, ...]:
    """A class's parameters, its own before those it inherits."""
    fields: list[Any] = sorted(
        dataclasses.fields(cls), key=lambda field: field.name not in cls.__annotations__
    )
    return tuple(
        Parameter(field.name, field.type, field.default, constraint(field.type))
        for field in fields
        if field.init
    )


def check_parameters(declared: Any) -> None:
    """Raise `ParameterError` unless each parameter has a value that its annotation allows."""
    _check(type(declared).__name__, parameters(type(declared)), vars(declared))


@cache
def options(function: Callable[..., Any]) -> tuple[Parameter, ...]:
    """A function's keyword-only parameters."""
    return tuple(
        Parameter(p.name, p.annotation, p.default, constraint(p.annotation))
        for p in inspect.signature(function).parameters.values()
        if p.kind is p.KEYWORD_ONLY
    )


def check_options(function: Callable[..., Any], values: Mapping[str, Any]) -> None:
    """`check_parameters`, for the options of a function that are among the values."""
    _check(function.__name__, options(function), values)


def _check(owner: str, declared: tuple[Parameter, ...], values: Mapping[str, Any]) -> None:
    for name, _, default, allowed in declared:
        value = values.get(name, default)
        if value is not default and not allowed.allows(value):
            raise ParameterError(f"{owner}: {name} must be {allowed.wording}; got {shown(value)}.")


def as_call(declared: Any) -> str:
    """The call that makes it, with the parameters that are not at their defaults."""
    values = ((p, repr(getattr(declared, p.name))) for p in parameters(type(declared)))
    changed = (f"{p.name}={value}" for p, value in values if value != repr(p.default))
    return f"{type(declared).__name__}({', '.join(changed)})"


@_once_a_class
def derived_names(cls: type) -> tuple[str, ...]:
    """A class's `derived` attributes."""
    return tuple(name for name, _ in inspect.getmembers(cls, lambda m: isinstance(m, derived)))


@_once_a_class
def fitted_names(cls: Any) -> list[str]:
    """A class's public fitted attributes that hold data."""
    fields = [field.name for field in dataclasses.fields(cls) if not field.init]
    properties = [name for name, _ in inspect.getmembers(cls, lambda m: isinstance(m, property))]
    return sorted({name for name in fields + properties if name[-1] == "_" and name[0] != "_"})


@_once_a_class
def descriptions(cls: type) -> dict[str, str]:
    """The string that stands under each declared attribute in the source."""
    declared = (base for base in reversed(cls.__mro__) if base in _HOMES)
    return {
        k: v for base in declared for k, v in _described_in(_HOMES[base])[base.__name__].items()
    }


@cache
def _described_in(module: str) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = defaultdict(dict)
    statements = ast.parse(inspect.getsource(sys.modules[module])).body
    for owner in (node for node in statements if isinstance(node, ast.ClassDef)):
        for pair in itertools.pairwise(owner.body):
            match pair:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[owner.name][name] = " ".join(text.split())
    return found
