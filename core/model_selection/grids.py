"""What a `param_grid` parameter stands for."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, TypeAlias

from core.base.constraints import Worded
from core.base.errors import ParameterError
from core.base.estimator import clone
from core.base.nested import check_params_of
from core.base.wording import listed, shown

_Axes: TypeAlias = Mapping[str, Sequence[Any]]
Grid: TypeAlias = Annotated[
    _Axes | Sequence[_Axes],
    Worded("a mapping from parameters to lists of values, or a list of such"),
]


def parts_of(grid: Any) -> list[Any]:
    """The mappings of a grid."""
    return [grid] if isinstance(grid, Mapping) else list(grid)


def candidates_of(grid: Any) -> list[dict[str, Any]]:
    """Every combination of values, with the keys in order and the last one changing fastest."""
    return [
        dict(zip(keys, values, strict=True))
        for part in parts_of(grid)
        for keys in [sorted(part)]
        for values in itertools.product(*(part[key] for key in keys))
    ]


def with_params(model: Any, params: dict[str, Any]) -> Any:
    """A copy of a model, with copies of those values."""
    return clone(model).set_params(**clone(params, safe=False))


def frames_of(model: Any, grid: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
    """The model with each combination of the estimators that the grid puts into it, and the grid's
    other axes. Refuses a key that matches no parameter of one."""
    if not parts_of(grid):
        raise ParameterError("param_grid is empty.")
    for part in parts_of(grid):
        for key, values in part.items():
            if not isinstance(key, str) or not len(values):
                raise ParameterError(
                    f"param_grid needs a name and some values, but has {shown(key)}: "
                    f"{shown(values)}."
                )
        slots = {
            key: values
            for key, values in part.items()
            if key.endswith("steps")
            or any(hasattr(value, "fit") for value in values)
            or any(other.startswith(f"{key}__") for other in part)
        }
        for params in candidates_of(slots):
            frame = model
            for key in sorted(params, key=len):
                frame = with_params(_having(frame, key), {key: params[key]})
            for key in part:
                _having(frame, key)
            yield frame, {key: values for key, values in part.items() if key not in slots}


def first_valid(model: Any, axes: dict[str, Any]) -> Any:
    """The model with the first combination of values that it allows. Refuses to find none."""
    errors: list[Exception] = []
    for values in itertools.product(*axes.values()):
        candidate = with_params(model, dict(zip(axes, values, strict=True)))
        try:
            check_params_of(candidate)
            return candidate
        except ParameterError as error:
            errors = errors or [error]
    raise errors[0]


def _having(model: Any, key: str) -> Any:
    if key not in (known := model.get_params()):
        last = key.rpartition("__")[2]
        near = [name for name in known if name.rpartition("__")[2] == last]
        raise ParameterError(
            f"param_grid names {shown(key)}, which is no parameter of this {type(model).__name__}; "
            f"it has {listed(near or list(known), 40)}."
        )
    return model
