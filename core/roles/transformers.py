"""The roles that turn one table into another."""

from typing import Annotated, Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from core.base.declaration import LOCAL, derived, estimator
from core.base.errors import InputError, ParameterError
from core.base.estimator import Estimator
from core.base.forms import Sizes
from core.base.inputs import Accepts, read_matrix
from core.base.notices import notify
from core.base.sklearn_protocol import configured_output
from core.base.table import default_names
from core.numerics.arrays import Array, Floats, Indices, Mask, Matrix
from core.numerics.columns import spread_columns, take_columns
from core.numerics.finite import require_finite

Container = Literal["default", "pandas", "polars"]
NumberType: TypeAlias = Annotated[
    type | np.dtype | Literal["float32", "float64", "int32", "int64"], LOCAL
]

_ENCODED = Accepts(sparse=True, missing=True)


@estimator
class Transformer(Estimator):
    """A subclass writes `_transform`, and `_names_out` unless the columns keep their names."""

    _role = "transformer"
    _effort = 0.1
    _container = ""

    def transform(self, X: Any) -> Any:
        """The transformed rows."""
        return self._contain(self._apply(self._transform, X), X)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, then transform the same rows."""
        return self.fit(X, y, sample_weight).transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the output columns. Unnamed input columns are x0, x1 and so on."""
        self._require_fitted()
        known = getattr(self, "feature_names_in_", None)
        if input_features is None:
            input_features = default_names(self.n_features_in_) if known is None else known
        names = np.array(input_features, dtype=object)
        if known is not None and not np.array_equal(names, known):
            raise InputError("input_features is not equal to feature_names_in_.")
        if len(names) != self.n_features_in_:
            raise InputError(f"input_features should have length equal to {self.n_features_in_}.")
        return self._names_out(names)

    def set_output(self, *, transform: Container | None = None) -> Self:
        """Make `transform` return a pandas or a Polars data frame, or arrays again."""
        if transform not in (None, "default", "pandas", "polars"):
            raise ParameterError(
                f"transform must be 'default', 'pandas' or 'polars'; got {transform!r}."
            )
        self._container = transform or self._container
        return self

    def _transform(self, X: Matrix) -> Matrix:
        raise NotImplementedError

    def _names_out(self, names: Array) -> Array:
        return names

    def _read_output(self, X: Any) -> Matrix:
        """Rows such as `transform` gives."""
        matrix, width = read_matrix(X, _ENCODED)[0], len(self.get_feature_names_out())
        Estimator._check_columns(self, matrix, None, width)
        return matrix

    def _numbered(self, count: int) -> Array:
        """Names for output columns that stand for no one input column."""
        return np.array([f"{type(self).__name__.lower()}{j}" for j in range(count)], dtype=object)

    def _contain(self, result: Matrix, original: Any) -> Any:
        container = self._container or configured_output()
        if container == "default":
            return result
        if not isinstance(result, np.ndarray):
            raise InputError(f"A {container} data frame cannot hold sparse output.")
        names, result = self.get_feature_names_out().tolist(), result.reshape(len(result), -1)
        if container == "polars":
            import polars

            return polars.DataFrame(result, schema=names, orient="row")
        import pandas

        index = original.index if hasattr(original, "iloc") else None
        return pandas.DataFrame(result, index=index, columns=names, copy=False).infer_objects()

    def __sklearn_clone__(self) -> Self:
        twin = super().__sklearn_clone__()
        if "_container" in vars(self):
            twin._container = self._container
        return twin


class Findings(NamedTuple):
    """What a selector has found out about each column, as far as it has."""

    scores: Floats | None = None
    p_values: Floats | None = None
    ranks: Indices | None = None
    """From 1 for the best; 0 for a column that has no rank."""
    curve: dict[str, Array] | None = None
    """`mean_test_score` and `std_test_score`, against a rising `n_features`."""


def ranks_from(best_first: Indices, width: int) -> Indices:
    """The rank of each column, from the positions of some or all of them in order."""
    ranks = np.zeros(width, np.intp)
    ranks[best_first] = np.arange(1, best_first.size + 1)
    return ranks


@estimator
class Selector(Transformer):
    """A transformer that keeps some columns. A subclass writes `_support`."""

    _role = "selector"

    def get_support(self, indices: bool = False) -> Array:
        """A mask of the kept columns, or their positions."""
        self._require_fitted()
        mask = self._support()
        return np.flatnonzero(mask) if indices else mask

    def findings(self) -> Findings:
        """What the choice rests on."""
        raise NotImplementedError

    def inverse_transform(self, X: Any) -> Matrix:
        """The rows at their first width, with zeros in the dropped columns."""
        self._require_fitted()
        if not self._kept.size:
            return np.zeros((np.shape(X)[0], self.n_features_in_))
        return self._apply(self._widen, X, self._kept.size)

    @derived
    def _kept(self) -> Indices:
        return np.flatnonzero(self._support())

    def _support(self) -> Mask:
        raise NotImplementedError

    def _transform(self, X: Matrix) -> Matrix:
        if not self._kept.size:
            notify("No features were selected: the rule is too strict for this data.")
        return take_columns(X, self._kept, self.accepts.missing)

    def _widen(self, X: Matrix) -> Matrix:
        require_finite(X, self.accepts.missing)
        shape = (X.shape[0], self.n_features_in_)
        if not isinstance(X, np.ndarray):
            return type(X)((X.data.copy(), self._kept[X.indices], X.indptr.copy()), shape=shape)
        return spread_columns(X, self._kept, shape[1])

    def _names_out(self, names: Array) -> Array:
        return names[self._kept]

    def _is_sound(self, sizes: Sizes) -> bool:
        return self._support().shape == (sizes["columns"],)
