"""Different transformers for different columns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import scipy.sparse as sp

from core.base import progress
from core.base.declaration import Finite, Fraction, Jobs, Verbose, estimator, fitted
from core.base.errors import InputError, ParameterError
from core.base.estimator import clone
from core.base.inputs import ANYTHING, GAPPY, Accepts, NamedMatrix, read_matrix
from core.base.nested import (
    Model,
    accepts_of,
    check_params_of,
    fit_arguments,
    fit_transformed,
    is_ours,
    target_roles_of,
)
from core.base.table import Table, default_names
from core.base.wording import listed, shown
from core.compose.pipeline import NamedSteps
from core.numerics.arrays import Array, Indices, Matrix, to_dense
from core.numerics.columns import joined_columns, take_cells
from core.roles.transformers import Transformer

Parts: TypeAlias = Sequence[tuple[str, Any, Any]]
Remainder: TypeAlias = Literal["drop", "passthrough"] | Model


@estimator
class ColumnTransformer(Transformer):
    """Passes some columns through each of several transformers, and joins the results."""

    transformers: Parts = field(kw_only=False)
    """For each: a name; a transformer, "drop" or "passthrough"; and columns, by name or place."""
    remainder: Remainder = "drop"
    """What the columns that none of them takes go through."""
    sparse_threshold: Fraction = 0.3
    """If any result is sparse, so is the whole, unless at least this share of it is filled."""
    n_jobs: Jobs = None
    """Accepted for compatibility."""
    transformer_weights: Mapping[str, Finite] | None = None
    """A factor on each one's result, by its name."""
    verbose: Verbose = False
    """Whether to print each name as it is fitted."""
    verbose_feature_names_out: bool = True
    """Whether an output column's name starts with its transformer's."""

    transformers_: list[tuple[str, Any, Any]] = fitted()
    """The same, fitted, and then any remainder."""
    output_indices_: dict[str, slice] = fitted()
    """The output columns of each."""
    sparse_output_: bool = fitted()
    """Whether the output is sparse."""
    _places: list[Indices] = fitted()

    _effort = 0.5

    @property
    def accepts(self) -> Accepts:
        steps = (step for step in self._children().values() if hasattr(step, "fit"))
        return ANYTHING._replace(sparse=all(accepts_of(step).sparse for step in steps))

    @property
    def named_transformers_(self) -> NamedSteps:
        """The fitted transformers by name."""
        return NamedSteps({name: step for name, step, _ in self.transformers_})

    @property
    def target_roles(self) -> set[str]:
        steps = [step for step in self._children().values() if hasattr(step, "fit")]
        return self.roles.union(*map(target_roles_of, steps))

    def check_params(self) -> None:
        super().check_params()
        counts = Counter(name for name, _, _ in self.transformers)
        own = self.get_params(deep=False)
        if bad := [name for name, n in counts.items() if n > 1 or "__" in name or name in own]:
            raise ParameterError(
                "ColumnTransformer: a name in transformers cannot repeat, hold '__' or be a "
                f"parameter's: {listed(bad)}."
            )
        for name, step in self._children().items():
            check_params_of(step)
            if not hasattr(step, "transform") and step not in ("drop", "passthrough"):
                raise ParameterError(
                    f"ColumnTransformer: {name!r} must be a transformer, 'drop' or 'passthrough'."
                )

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit each transformer on its columns. Weights reach every one."""
        self._fit_parts(X, y, sample_weight, groups)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Any:
        """Fit, and return what they make of the training rows."""
        return self._contain(self._joined(self._fit_parts(X, y, sample_weight, groups), X), X)

    def transform(self, X: Any) -> Any:
        """The results side by side. Named columns may be in any order, and unused ones absent."""
        self._require_fitted()
        (data, names), known = read_matrix(X, ANYTHING), self._names_in()
        if names is None or known is None:
            self._check_columns(data, None)
        results = []
        for (_, step, given), places in zip(self.transformers_, self._places, strict=True):
            if _is_used(step, places):
                if names is not None and known is not None:
                    places = column_places(known[places].tolist(), data.shape[1], names, X)
                part = _part(X, data, names, places, step, isinstance(given, str | int))
                results.append(part if isinstance(step, str) else step.transform(part))
        return self._contain(self._joined(results, X), X)

    def _children(self) -> dict[str, Any]:
        try:
            named = {name: step for name, step, _ in self.transformers}
        except (TypeError, ValueError):  # parameters are checked in fit, not before
            named = {}
        return named | super()._children()

    def _replace_child(self, name: str, child: Any) -> None:
        self.transformers = [
            (own, child if own == name else step, c) for own, step, c in self.transformers
        ]

    def _fit_parts(self, X: Any, y: Any, weights: Any, groups: Any) -> list[Any]:
        self.check_params()
        data, names = read_matrix(X, ANYTHING)
        parts = [
            (name, clone(step, safe=False), columns) for name, step, columns in self.transformers
        ]
        places = [column_places(columns, data.shape[1], names, X) for _, _, columns in parts]
        if (rest := np.setdiff1d(np.arange(data.shape[1]), np.concatenate([[], *places]))).size:
            by_name = names is not None and all(
                np.asarray(c).dtype.kind in "UO" for _, _, c in parts
            )
            parts.append(
                (
                    "remainder",
                    clone(self.remainder, safe=False),
                    np.array(names)[rest].tolist() if by_name else rest.tolist(),
                )
            )
            places.append(rest)
        results = []
        spans = dict.fromkeys([*(part[0] for part in parts), "remainder"], slice(0, 0))
        start = 0
        for (name, step, given), own, note in zip(
            parts, places, progress.listeners(len(parts)), strict=True
        ):
            if not _is_used(step, own):
                continue
            result = _part(X, data, names, own, step, isinstance(given, str | int))
            if not isinstance(step, str):
                extra = fit_arguments(step, weights, groups)
                with progress.report_progress(note):
                    result = fit_transformed(step, result, y, extra)
            if len(result.shape) != 2:
                raise ParameterError(
                    f"ColumnTransformer: {name!r} must give rows and columns; list its column."
                )
            results.append(result)
            spans[name], start = slice(start, start + result.shape[1]), start + result.shape[1]
            if self.verbose:
                print(f"Fitted {name}.")
        filled = sum(getattr(r, "nnz", r.shape[0] * r.shape[1]) for r in results)
        with self._undone_on_failure():
            self.transformers_, self._places, self.output_indices_ = parts, places, spans
            self.sparse_output_ = (
                any(map(sp.issparse, results))
                and filled < self.sparse_threshold * start * data.shape[0]
            )
            self._record_columns(data.shape[1], names)
        return results

    def _joined(self, results: list[Any], X: Any) -> Matrix:
        used = [
            name
            for (name, step, _), own in zip(self.transformers_, self._places, strict=True)
            if _is_used(step, own)
        ]
        factors = self.transformer_weights or {}
        blocks: list[Any] = [r if sp.issparse(r) else np.asarray(r) for r in results]
        blocks = [
            b * factors[name] if name in factors else b
            for name, b in zip(used, blocks, strict=True)
        ]
        if len(heights := {block.shape[0] for block in blocks}) > 1:
            raise ParameterError(
                f"ColumnTransformer: its transformers give {listed(sorted(heights))} rows, but "
                "each must keep them all."
            )
        if not blocks:
            return np.zeros((read_matrix(X, ANYTHING)[0].shape[0], 0))
        if self.sparse_output_:
            numbers = GAPPY
            return sp.hstack(
                [sp.csr_matrix(read_matrix(b, numbers)[0]) for b in blocks if b.shape[1]],
                format="csr",
            )
        return joined_columns(list(map(to_dense, blocks)))

    def _names_out(self, names: Array) -> Array:
        found: list[str] = []
        for (name, step, _), own in zip(self.transformers_, self._places, strict=True):
            if _is_used(step, own):
                outputs = (
                    names[own] if isinstance(step, str) else step.get_feature_names_out(names[own])
                )
                found += [f"{name}__{n}" if self.verbose_feature_names_out else n for n in outputs]
        if repeated := [name for name, n in Counter(found).items() if n > 1]:
            raise ParameterError(
                f"The output names {listed(repeated)} repeat; set verbose_feature_names_out."
            )
        return np.array(found, object)


def _is_used(step: Any, places: Indices) -> bool:
    return bool(places.size) and not (isinstance(step, str) and step == "drop")


def column_places(columns: Any, width: int, names: Sequence[str] | None, X: Any) -> Indices:
    """The positions that a choice of columns stands for."""
    columns = columns(X) if callable(columns) else columns
    if isinstance(columns, slice):
        ends = (columns.start, columns.stop)
        start, stop = (
            column_places(e, width, names, X)[0] if isinstance(e, str) else e for e in ends
        )
        return np.arange(width)[
            start : stop + 1 if isinstance(columns.stop, str) else stop : columns.step
        ]
    items = (
        list(columns)
        if hasattr(columns, "__iter__") and not isinstance(columns, str)
        else [columns]
    )
    if all(isinstance(item, str) for item in items):
        known = {name: place for place, name in enumerate(names or default_names(width))}
        if absent := [item for item in items if item not in known]:
            raise InputError(
                f"X lacks the column {listed(absent)}. Its columns are {listed(list(known))}."
            )
        return np.array([known[item] for item in items], np.intp)
    if all(isinstance(item, bool | np.bool_) for item in items) and len(items) == width:
        return np.flatnonzero(items)
    if all(
        isinstance(i, int | np.integer) and not isinstance(i, bool) and -width <= i < width
        for i in items
    ):
        return np.array(items, np.intp) % width
    raise ParameterError(
        f"ColumnTransformer: transformers must name columns, or give positions below {width}; got "
        f"{shown(columns)}."
    )


def _part(
    X: Any, data: Matrix, names: Sequence[str] | None, places: Indices, step: Any, flat: bool
) -> Any:
    """Some columns: as they have been read for one of ours, and as they came for any other."""
    own = None if names is None else tuple(names[place] for place in places)
    if hasattr(X, "iloc") and not isinstance(step, str) and not is_ours(step):
        return X.iloc[:, places[0] if flat else places]
    part = data.take(places) if isinstance(data, Table) else take_cells(data, None, places)
    if is_ours(step):
        return NamedMatrix(part, own)
    cells = part.to_cells() if isinstance(part, Table) else part
    return cells[:, 0] if flat and not isinstance(step, str) else cells
