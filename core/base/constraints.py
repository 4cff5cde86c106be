"""Checks a value against a parameter's annotation, and puts the annotation into words."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

import numpy as np
from annotated_types import Ge, Gt, Le, Lt

_BOUNDS: dict[type, tuple[str, str, Callable[[Any, Any], bool]]] = {
    Gt: ("gt", "above", lambda value, bound: value > bound),
    Ge: ("ge", "of at least", lambda value, bound: value >= bound),
    Lt: ("lt", "below", lambda value, bound: value < bound),
    Le: ("le", "of at most", lambda value, bound: value <= bound),
}


OR_NAN = "or NaN"
"""In `Annotated`, marks a number that may be NaN."""


class Constraint(NamedTuple):
    """The values that an annotation allows."""

    allows: Callable[[Any], bool]
    wording: str


class Worded(NamedTuple):
    """In `Annotated`, how a message describes the values."""

    text: str


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


def _is_number(value: Any) -> bool:
    if not isinstance(value, Real) or _is_flag(value):
        return False
    return abs(int(value)) < 2**1000 if isinstance(value, Integral) else not math.isnan(value)


def _is_list(value: Any) -> bool:
    return (
        hasattr(value, "__len__")
        and getattr(value, "ndim", 1) > 0
        and not isinstance(value, str | Mapping)
    )


_PLAIN: dict[Any, Constraint] = {
    Any: Constraint(lambda value: True, "anything"),
    NoneType: Constraint(lambda value: value is None, "None"),
    bool: Constraint(_is_flag, "true or false"),
    str: Constraint(lambda value: isinstance(value, str), "text"),
    int: Constraint(
        lambda value: isinstance(value, Integral) and not _is_flag(value), "an integer"
    ),
    float: Constraint(
        _is_number,
        "a number",
    ),
}


@cache
def constraint(annotation: Any) -> Constraint:
    """The constraint that an annotation states."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _bounded(constraint(arguments[0]), arguments[1:])
    if origin is Literal:
        kinds = tuple({str if isinstance(option, str) else Integral for option in arguments})
        return Constraint(
            lambda value: isinstance(value, kinds) and value in arguments,
            " or ".join(map(repr, arguments)),
        )
    if origin is Callable:
        return Constraint(callable, "(in Python) a function")
    if origin is Iterator:
        return Constraint(lambda value: isinstance(value, Iterator), "(in Python) an iterator")
    if origin is None:
        return _PLAIN.get(annotation) or Constraint(
            lambda value: isinstance(value, annotation),
            f"(in Python) a {annotation.__name__}",
        )
    return _composite(origin, [constraint(argument) for argument in arguments])


def _composite(origin: Any, parts: list[Constraint]) -> Constraint:
    if origin in (Union, UnionType):
        return Constraint(
            lambda value: any(part.allows(value) for part in parts),
            ", or ".join(part.wording for part in parts),
        )
    if origin is tuple:
        return Constraint(
            lambda value: (
                _is_list(value)
                and len(value) == len(parts)
                and all(part.allows(item) for part, item in zip(parts, value, strict=True))
            ),
            f"({', '.join(part.wording for part in parts)})",
        )
    if origin is Mapping:
        return Constraint(
            lambda value: isinstance(value, Mapping) and all(map(parts[1].allows, value.values())),
            f"a mapping in which each value is {parts[1].wording}",
        )
    if origin is Sequence:
        return Constraint(
            lambda value: _is_list(value) and all(map(parts[0].allows, value)),
            f"a list in which each item is {parts[0].wording}",
        )
    raise TypeError(f"A parameter cannot be annotated with {origin}.")


def _bounded(base: Constraint, marks: tuple[Any, ...]) -> Constraint:
    """A number with a bound is finite as well."""
    if OR_NAN in marks:
        return base._replace(allows=lambda value: isinstance(value, float) or base.allows(value))
    for mark in marks:
        if isinstance(mark, Worded):
            return base._replace(wording=mark.text)
    rules = [(*_BOUNDS[type(mark)], mark) for mark in marks if type(mark) in _BOUNDS]
    if not rules:
        return base
    limits = [(holds, getattr(mark, name)) for name, _, holds, mark in rules]
    words = " and ".join(f"{word} {getattr(mark, name)}" for name, word, _, mark in rules)
    return Constraint(
        lambda value: (
            base.allows(value)
            and abs(value) < math.inf
            and all(holds(value, bound) for holds, bound in limits)
        ),
        f"{base.wording} {words}",
    )
