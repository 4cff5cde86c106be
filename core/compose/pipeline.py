"""A chain of transformers that ends in any estimator."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import field
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np

from core.base import progress
from core.base.declaration import estimator
from core.base.errors import InputError, ParameterError
from core.base.estimator import Estimator
from core.base.inputs import GAPPY, Accepts, check_for, read_matrix
from core.base.nested import (
    accepts_of,
    check_params_of,
    check_room_of,
    fit_arguments,
    fit_transformed,
    is_ours,
    roles_of,
    target_roles_of,
)
from core.base.rows import take_rows
from core.base.sklearn_protocol import is_fitted
from core.base.targets import weight_argument
from core.base.wording import listed
from core.numerics.arrays import Array
from core.roles.transformers import Container

Steps: TypeAlias = Sequence[tuple[str, Any]]

_BLOCK_CELLS, _LEAST_BLOCK = 2**22, 48


class NamedSteps(dict[str, Any]):
    """Steps by key or by attribute."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


def _final_method(name: str) -> Any:
    """A method that the pipeline has exactly when its last step does."""

    def bind(self: "Pipeline") -> Any:
        last = self.steps[-1][1]
        method = (lambda X: X) if name == "transform" and _is_skipped(last) else getattr(last, name)
        bound: Any = partial(self._through if name == "transform" else self._in_blocks, method)
        bound.__name__ = name  # scikit-learn's scorers read it
        return bound

    return property(bind, doc=f"Transform X, then call `{name}` of the last step.")


@estimator
class Pipeline(Estimator):
    """Passes data through each step in turn, in fitting and in use."""

    steps: Steps = field(kw_only=False)
    """The steps, in order. All but the last are transformers."""

    predict = _final_method("predict")
    predict_proba = _final_method("predict_proba")
    predict_log_proba = _final_method("predict_log_proba")
    predict_joint_log_proba = _final_method("predict_joint_log_proba")
    decision_function = _final_method("decision_function")
    score_samples = _final_method("score_samples")
    transform = _final_method("transform")

    @property
    def named_steps(self) -> NamedSteps:
        """The steps by name."""
        return NamedSteps(self.steps)

    @property
    def classes_(self) -> Any:
        """The labels of the last step."""
        return self.steps[-1][1].classes_

    @property  # type: ignore[misc]
    def n_features_in_(self) -> int:  # type: ignore[override]
        """The number of columns seen in `fit`."""
        return int(self._first().n_features_in_)

    @property  # type: ignore[misc]
    def feature_names_in_(self) -> Array:  # type: ignore[override]
        """Their names, if they had any."""
        return np.asarray(self._first().feature_names_in_)

    @property
    def accepts(self) -> Accepts:
        each = [accepts_of(step) for step in self._active()] or [GAPPY]
        # A step that takes tables deals with the gaps, and decides for itself what is sparse.
        each = each[: next((at + 1 for at, own in enumerate(each) if own.table), None)]
        sparse, missing = all(a.sparse for a in each), all(a.missing for a in each)
        return each[0]._replace(sparse=sparse, missing=missing, device=False)

    @property
    def roles(self) -> set[str]:
        last = self.steps[-1][1]
        if _is_skipped(last):
            return {"transformer"}
        return roles_of(last) - {"selector"}

    @property
    def target_roles(self) -> set[str]:
        each = (target_roles_of(step) for step in reversed(self._active()))
        return next((roles for roles in each if roles & {"classifier", "regressor"}), self.roles)

    @property
    def needs_target(self) -> bool:
        steps = self._active()
        return super().needs_target or any(getattr(step, "needs_target", False) for step in steps)

    @property
    def takes_several_targets(self) -> bool:
        return bool(getattr(self.steps[-1][1], "takes_several_targets", False))

    def check_params(self) -> None:
        super().check_params()
        if not len(self.steps):
            raise ParameterError("Pipeline: steps is empty.")
        counts = Counter(name for name, _ in self.steps)
        if bad := [name for name, n in counts.items() if n > 1 or "__" in name or name == "steps"]:
            raise ParameterError(
                f"Pipeline: a step name cannot repeat, hold '__' or be 'steps': {listed(bad)}."
            )
        for index, (name, step) in enumerate(self.steps, 1):
            check_params_of(step)
            needed = ("fit",) if index == len(self.steps) else ("fit", "transform")
            if not _is_skipped(step) and (lacks := [m for m in needed if not hasattr(step, m)]):
                raise ParameterError(
                    f"Pipeline: step {name!r} has no {lacks[0]}, so cannot be there."
                )

    def check_room(self, rows: int, room: float | None = None) -> None:
        for step in self._active():
            check_room_of(step, rows, room)

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> Self:
        """Fit each step on the output of the one before. Weights reach every step, and
        groups every step that splits rows.

        `params` are further arguments for the steps' `fit`, named `step__argument`.
        """
        self._fit_steps(X, y, sample_weight, groups, params, transform_last=False)
        return self

    @property
    def score(self) -> Callable[..., float]:
        """Transform X, then call `score` of the last step."""
        method = self.steps[-1][1].score

        def score(X: Any, y: Any = None, sample_weight: Any = None) -> float:
            return float(self._through(method, X, y, **weight_argument(method, sample_weight)))

        return score

    @property
    def fit_transform(self) -> Callable[..., Any]:
        """Fit, and return what the last step makes of the training rows."""
        if not (hasattr(self, "transform") or hasattr(self.steps[-1][1], "fit_transform")):
            raise AttributeError("The last step has no fit_transform.")

        def fit_transform(
            X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, **params: Any
        ) -> Any:
            return self._fit_steps(X, y, sample_weight, groups, params, transform_last=True)

        return fit_transform

    @property
    def inverse_transform(self) -> Callable[[Any], Any]:
        """Undo every step, the last first."""
        methods = [step.inverse_transform for step in reversed(self._active())]

        def inverse_transform(X: Any) -> Any:
            for method in methods:
                X = method(X)
            return X

        return inverse_transform

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the last step's output columns."""
        for step in self._active():
            input_features = step.get_feature_names_out(input_features)
        return np.asarray(input_features, dtype=object)

    def set_output(self, *, transform: Container | None = None) -> Self:
        """Choose the container that each transformer returns."""
        for step in self._active():
            if hasattr(step, "transform"):
                step.set_output(transform=transform)
        return self

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, key: int | str | slice) -> Any:
        if isinstance(key, slice):
            return type(self)(self.steps[key])
        return self.named_steps[key] if isinstance(key, str) else self.steps[key][1]

    def __sklearn_is_fitted__(self) -> bool:
        return all(map(is_fitted, self._active()[-1:]))

    def _active(self) -> list[Any]:
        return [step for _, step in self.steps if not _is_skipped(step)]

    def _first(self) -> Any:
        return next(iter(self._active()), None)

    def _children(self) -> dict[str, Any]:
        try:
            return dict(self.steps)
        except (TypeError, ValueError):  # parameters are checked in fit, not before
            return {}

    def _replace_child(self, name: str, child: Any) -> None:
        self.steps = [(own, child if own == name else step) for own, step in self.steps]

    def _fit_steps(
        self,
        X: Any,
        y: Any,
        weights: Any,
        groups: Any,
        params: dict[str, Any],
        transform_last: bool,
    ) -> Any:
        self.check_params()
        active = {name: step for name, step in self.steps if not _is_skipped(step)}
        arguments = {name: fit_arguments(step, weights, groups) for name, step in active.items()}
        for key, value in params.items():
            name, _, argument = key.partition("__")
            if name not in active or not argument:
                raise ParameterError(f"Pipeline.fit takes step__argument; {key!r} names no step.")
            arguments[name][argument] = value
        data = X
        shares = np.cumsum([0, *(getattr(step, "_effort", 1.0) for step in active.values())])
        marks = shares / (shares[-1] or 1)
        try:
            for index, (name, step) in enumerate(active.items()):
                progress.listener()(float(marks[index]))
                with progress.stage(float(marks[index]), float(marks[index + 1])):
                    if name == self.steps[-1][0] and not transform_last:
                        step.fit(data, y, **arguments[name])
                    else:
                        data = fit_transformed(step, data, y, arguments[name])
        except InputError:
            self._blame_the_input(X)
            raise
        return data

    def _in_blocks(self, method: Callable[..., Any], X: Any, **kwargs: Any) -> Any:
        """`_through`, a block of rows at a time if what passes between the steps would be large."""
        shape: Any = getattr(X, "shape", ())
        rows = height = shape[0] if len(shape) == 2 and not kwargs else 0
        if rows > _LEAST_BLOCK:
            widths = [getattr(step, "n_features_in_", 1) for _, step in self.steps[1:]]
            if (
                max(widths, default=0) != shape[1] or not hasattr(X, "nnz")
            ) and not self._makes_sparse():
                height = max(_BLOCK_CELLS // max(widths, default=1), _LEAST_BLOCK)
        if rows <= height or not is_ours(self):
            return self._through(method, X, **kwargs)
        results, X = [], X.tocsr() if hasattr(X, "tocsr") else X
        for top in range(0, rows, height):
            try:
                results.append(self._through(method, take_rows(X, slice(top, top + height))))
            except InputError as error:
                self._blame_the_input(X)
                raise (
                    InputError(f"Among the rows from {top} on: {error}") if top else error
                ) from None
        return np.concatenate(results)

    def _makes_sparse(self) -> bool:
        """Whether the last step gets sparse rows from a table, which are small however wide."""
        return len(self.steps) > 1 and bool(getattr(self.steps[-2][1], "sparse_output_", False))

    def _through(self, method: Callable[..., Any], X: Any, *args: Any, **kwargs: Any) -> Any:
        data = X
        try:
            for _, step in self.steps[:-1]:
                if not _is_skipped(step):
                    data = step.transform(data)
            return method(data, *args, **kwargs)
        except InputError:
            self._blame_the_input(X)
            raise

    def _blame_the_input(self, X: Any) -> None:
        """A cell that a step refused is reported by its place in the caller's own table."""
        if all(isinstance(step, Estimator) for step in self._active()):
            matrix, names = read_matrix(X, self.accepts)
            names = names or getattr(self, "feature_names_in_", None)
            check_for(self._first(), matrix, self.accepts, names)


def make_pipeline(*steps: Any) -> Pipeline:
    """A pipeline whose steps are named after their types, numbered where a type repeats."""
    names = step_names([step if isinstance(step, str) else type(step).__name__ for step in steps])
    return Pipeline(list(zip(names, steps, strict=True)))


def step_names(types: Sequence[str]) -> list[str]:
    """The default name of each step, from the names of their types."""
    names = [name.lower() for name in types]
    totals, seen = Counter(names), Counter[str]()
    for index, name in enumerate(names):
        seen[name] += 1
        names[index] = f"{name}-{seen[name]}" if totals[name] > 1 else name
    return names


def _is_skipped(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")
