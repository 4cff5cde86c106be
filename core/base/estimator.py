"""The base of every estimator: parameters, the flow of a fit and of a call, and saving."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np

from core.base import sklearn_protocol
from core.base.declaration import (
    as_call,
    check_parameters,
    derived_late,
    derived_names,
    estimator,
    fitted,
    parameters,
)
from core.base.errors import FormatError, InputError, NotFittedError, ParameterError
from core.base.forms import Cells, Count, OneOf, Sizes
from core.base.inputs import (
    DENSE,
    Accepts,
    Names,
    naming_bad_cells,
    non_finite_error,
    read_matrix,
    require_in_domain,
)
from core.base.targets import Weights, is_weightless, read_weights
from core.base.wording import listed, shown
from core.numerics.arrays import Array, Matrix, NonFiniteError
from core.numerics.devices import Device, is_foreign, to_host
from core.numerics.finite import require_finite

T = TypeVar("T")

FORMAT = 1
"""The version of what `__getstate__` returns."""

_IMMUTABLE = frozenset((type(None), bool, int, float, str))


@estimator
class Estimator:
    """A subclass declares its parameters and writes `_fit`; its role gives the public methods."""

    n_features_in_: int = fitted(Count)
    """The number of columns seen in `fit`."""
    feature_names_in_: Array = fitted(OneOf(None, Cells("columns")))
    """Their names, if they had any."""

    _role: ClassVar[str | None] = None
    _checks_values: ClassVar[bool] = False
    """Whether its own passes over X raise `NonFiniteError`, so that X needs no separate scan."""
    _effort: ClassVar[float] = 1.0
    """Its usual share of a pipeline's work, for reports of progress."""
    needs_fit: ClassVar[bool] = True

    @property
    def accepts(self) -> Accepts:
        """What it takes as X."""
        return DENSE

    @property
    def roles(self) -> set[str]:
        """What it is: a classifier, a regressor, a transformer, a selector and so on."""
        return self.declared_roles()

    @classmethod
    def declared_roles(cls) -> set[str]:
        """The roles that it has whatever its parameters."""
        return {role for base in cls.__mro__ if (role := vars(base).get("_role"))}

    @property
    def target_roles(self) -> set[str]:
        """The roles of what learns from y, which may be a model inside it."""
        return self.roles

    @property
    def needs_target(self) -> bool:
        """Whether `fit` must be given y."""
        return not self.target_roles.isdisjoint(("classifier", "regressor"))

    @property
    def takes_several_targets(self) -> bool:
        """Whether y may have a column for each of several targets."""
        return False

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name; if `deep`, those of nested estimators too, as `outer__inner`."""
        params = {p.name: getattr(self, p.name) for p in parameters(type(self))}
        for name, child in self._children().items() if deep else ():
            params[name] = child
            if hasattr(child, "get_params"):
                params |= {f"{name}__{key}": value for key, value in child.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, nested ones as `outer__inner`."""
        own = self.get_params(deep=False)
        for key in sorted(params, key=lambda key: (key not in own, "__" in key)):
            name, _, inner = key.partition("__")
            if key in own:
                setattr(self, key, params[key])
            elif name not in self._children():
                raise ParameterError(
                    f"{type(self).__name__} has no parameter {key!r}; it has {', '.join(own)}."
                )
            elif inner:
                self._children()[name].set_params(**{inner: params[key]})
            else:
                self._replace_child(name, params[key])
        return self

    def check_params(self) -> None:
        """Raise `ParameterError` unless every parameter is allowed. `fit` does this first."""
        check_parameters(self)

    def check_room(self, rows: int, room: float | None = None) -> None:
        """Raise `TooLargeError` if a fit on this many rows is sure to need more bytes than `room`,
        by default what is free. `fit` does this first."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from the rows of X. A weight stands for that many copies of its row."""
        return self._learn(self._fit, X, y, sample_weight, self._read_target)

    def _fit(self, X: Matrix, y: Any, weights: Weights) -> None:
        raise NotImplementedError

    def _read_target(self, y: Any, rows: int, weights: Weights) -> Any:
        return y

    def _children(self) -> dict[str, Any]:
        params = self.get_params(deep=False).items()
        return {name: value for name, value in params if hasattr(value, "get_params")}

    def _replace_child(self, name: str, child: Any) -> None:
        setattr(self, name, child)

    def _learn(
        self,
        learn: Callable[[Matrix, Any, Weights], None],
        X: Any,
        y: Any,
        sample_weight: Any,
        read_target: Callable[[Any, int, Weights], Any],
        resume: bool = False,
    ) -> Self:
        """Check everything, call `learn`, and record the columns unless it resumes a fit."""
        self.check_params()
        accepts = self.accepts
        matrix, names = read_matrix(X, accepts)
        if resume:
            self._check_columns(matrix, names)
            if is_weightless(sample_weight, matrix.shape[0]):
                return self  # a batch without weight adds nothing
        weights = read_weights(sample_weight, matrix.shape[0])
        target = read_target(y, matrix.shape[0], weights)
        rows = matrix.shape[0] if weights is None else np.count_nonzero(weights)
        self.check_room(int(rows))
        with self._undone_on_failure(), naming_bad_cells(matrix, accepts, names):
            if not resume:
                vars(self).pop("feature_names_in_", None)  # or a message would use the last fit's
            self._scan_values(matrix, accepts, names, weights is None or bool(weights.all()))
            learn(matrix, target, weights)
            if not resume:
                self._record_columns(matrix.shape[1], names)
            self._derive()
            if accepts.device and is_foreign(matrix):
                self._move_to(Device(matrix))
        return self

    def _move_to(self, device: Device) -> None:
        """Put the public arrays where the data is. What is derived from them stays in NumPy."""
        for name, value in vars(self).items():
            if name[-1] == "_" and isinstance(value, np.ndarray) and value.dtype.kind in "fib":
                vars(self)[name] = device.put(value)

    @contextmanager
    def _undone_on_failure(self) -> Iterator[None]:
        before = vars(self).copy()
        try:
            yield
        except BaseException:
            vars(self).clear()
            vars(self).update(before)
            raise

    def _record_columns(self, width: int, names: Any) -> None:
        self.n_features_in_ = width
        vars(self).pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = np.array(names, dtype=object)

    def _record_columns_of(self, model: Any) -> None:
        self._record_columns(model.n_features_in_, getattr(model, "feature_names_in_", None))

    def _apply(self, method: Callable[[Matrix], T], X: Any, width: int | None = None) -> T:
        """Check X against the training columns, or against a plain `width`, and call `method`."""
        self._require_fitted()
        accepts = self.accepts
        matrix, names = read_matrix(X, accepts)
        if names is not None or matrix.shape[1] != (width or self.n_features_in_):
            self._check_columns(matrix, names, width)
        try:
            self._scan_values(matrix, accepts, names)
            return method(matrix)
        except NonFiniteError:
            known = None if width else self._names_in()
            raise non_finite_error(matrix, accepts, names or known) from None

    def _scan_values(
        self, X: Matrix, accepts: Accepts, names: Names | None, reads_all: bool = True
    ) -> None:
        if accepts.least is not None:
            require_in_domain(X, accepts, names or self._names_in(), self)
        elif not ((self._checks_values and reads_all) or accepts.table):
            require_finite(X, accepts.missing)

    def _check_columns(self, X: Matrix, names: Names | None, width: int | None = None) -> None:
        known = None if width else self._names_in()
        if names is not None and known is not None and list(names) != known.tolist():
            absent, unseen = sorted(set(known) - set(names)), sorted(set(names) - set(known))
            causes = [f"it lacks {listed(absent)}"] * bool(absent)
            causes += [f"it adds {listed(unseen)}"] * bool(unseen)
            cause = " and ".join(causes) or "their order differs"
            raise InputError(f"The feature names of X are not those seen in fit: {cause}.")
        if X.shape[1] != (width := width or self.n_features_in_):
            raise InputError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{width} features as input."
            )

    def _names_in(self) -> Any:
        return getattr(self, "feature_names_in_", None)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            error = sklearn_protocol.recognisable(NotFittedError)
            raise error(f"This {type(self).__name__} is not fitted yet: call fit first.")

    def _is_sound(self, sizes: Sizes) -> bool:
        """Whether fitted attributes from outside agree in what their forms cannot state."""
        return True

    def _derive(self) -> None:
        for name in derived_names(type(self)):
            if not isinstance(getattr(type(self), name), derived_late):
                getattr(self, name)

    if not TYPE_CHECKING:  # a type checker would allow any attribute to be set

        def __setattr__(self, name: str, value: Any) -> None:
            for stale in derived_names(type(self)):
                self.__dict__.pop(stale, None)
            object.__setattr__(self, name, value)

    def __getstate__(self) -> dict[str, Any]:
        skipped = derived_names(type(self))
        return {"_format": FORMAT} | {
            k: to_host(v) for k, v in vars(self).items() if k not in skipped
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_known_format(type(self).__name__, state["_format"])
        vars(self).update({key: value for key, value in state.items() if key != "_format"})
        if "n_features_in_" in state:
            self._derive()

    def __repr__(self) -> str:
        return as_call(self)

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn's routing, if that is on, that weights are always wanted."""
        return sklearn_protocol.weight_request(self)

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        return sklearn_protocol.tags(self)

    def __sklearn_clone__(self) -> Self:
        return type(self)(**clone(self.get_params(deep=False), safe=False))


def require_known_format(name: str, number: int) -> None:
    """Refuse the state that a newer release saved."""
    if number > FORMAT:
        raise FormatError(
            f"This {name} was saved in format {number}, and this release reads up to format "
            f"{FORMAT}: upgrade fitserve."
        )


def clone(estimator: Any, *, safe: bool = True) -> Any:
    """An unfitted estimator with the same parameters. Containers are cloned item by item."""
    if not safe and type(estimator) in _IMMUTABLE:
        return estimator
    if type(estimator) is dict:
        return {key: clone(value, safe=safe) for key, value in estimator.items()}
    if type(estimator) in (list, tuple):
        return type(estimator)(clone(item, safe=safe) for item in estimator)
    if isinstance(estimator, type):
        return estimator
    if hasattr(estimator, "__sklearn_clone__"):
        return estimator.__sklearn_clone__()
    if hasattr(estimator, "get_params"):
        return type(estimator)(**clone(estimator.get_params(deep=False), safe=False))
    if safe:
        raise ParameterError(f"{shown(estimator)} is not an estimator, so it cannot be cloned.")
    return copy.deepcopy(estimator)
