"""The form of each fitted attribute. Compiled code checks no bounds, so a state from outside is
held to these before anything reads it.

A form is one of the classes here, a tuple of forms, an annotation, or a string that names the axes
of an array of doubles. Axes of one name have one length, above 0 unless the name ends in `?`. A
number is that length, and `*` is any.
"""

from dataclasses import dataclass, fields
from typing import Annotated, Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from annotated_types import Ge, Le

from core.base.constraints import constraint

Sizes: TypeAlias = dict[str, int]
"""The length of each named axis."""
Count: TypeAlias = Annotated[int, Ge(1), Le(2**31 - 1)]


@dataclass
class Like:
    """Numbers as X holds them: in either precision and, with two axes, perhaps sparse."""

    axes: str


@dataclass
class Cells:
    """An array of any type."""

    axes: str


@dataclass
class Places:
    """Integers from 0, and less than the length of the axis `below`."""

    axes: str
    below: str | None = None


@dataclass
class Each:
    """A list of items of one form."""

    form: Any
    axis: str = "*"


class OneOf:
    """Any of several forms. `None` also stands for an attribute that is not set."""

    def __init__(self, *forms: Any) -> None:
        self.forms = forms


def flaw_of(model: Any) -> str | None:
    """What is wrong with the state of a fitted estimator, if anything is."""
    state = vars(model)
    sizes: Sizes = {"columns": state.get("n_features_in_", 0)}
    # Twice, as an index can be met before the axis that bounds it.
    for field in [field for field in fields(model) if "form" in field.metadata] * 2:
        if not conforms(state.get(field.name), field.metadata["form"], sizes):
            return f"{field.name} has a wrong form"
    return None if model._is_sound(sizes) else "the parts do not match"


def conforms(value: Any, form: Any, sizes: Sizes) -> bool:
    """Whether a value has a form. An axis that is new to `sizes` is added to it."""
    dense = type(value) is np.ndarray
    match form:
        case None:
            return value is None
        case str():
            return dense and value.dtype == np.float64 and _spans(value.shape, form, sizes)
        case Like(axes):
            numbers = (dense or sp.issparse(value)) and value.dtype in (np.float32, np.float64)
            return numbers and _spans(value.shape, axes, sizes)
        case Cells(axes):
            return dense and _spans(value.shape, axes, sizes)
        case Places(axes, below):
            whole = dense and value.dtype in (np.int32, np.int64)
            limit = sizes.get(below or "", 2**31)
            within = whole and bool(((value >= 0) & (value < limit)).all())
            return within and _spans(value.shape, axes, sizes)
        case Each(inner, axis):
            listed = type(value) is list and _spans((len(value),), axis, sizes)
            return listed and all(conforms(item, inner, sizes) for item in value)
        case OneOf():
            return any(conforms(value, own, sizes) for own in form.forms)
        case tuple():
            paired = type(value) is tuple and len(value) == len(form)
            return paired and all(conforms(*pair, sizes) for pair in zip(value, form, strict=True))
    return constraint(form).allows(value)


def _spans(shape: tuple[int, ...], axes: str, sizes: Sizes) -> bool:
    def holds(size: int, name: str) -> bool:
        if name == "*" or name.isdigit():
            return name in ("*", str(size))
        return sizes.setdefault(name, size) == size and (size > 0 or name.endswith("?"))

    return len(shape) == len(names := axes.split()) and all(map(holds, shape, names))
