"""The role that turns one table into another."""

from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np

from core.base.declaration import LOCAL, estimator
from core.base.errors import InputError, ParameterError
from core.base.estimator import Estimator
from core.base.inputs import GAPPY, read_matrix
from core.base.sklearn_protocol import configured_output
from core.base.table import default_names
from core.numerics.arrays import Array, Matrix

Container = Literal["default", "pandas", "polars"]
NumberType: TypeAlias = Annotated[
    type | np.dtype | Literal["float32", "float64", "int32", "int64"], LOCAL
]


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
        matrix, width = read_matrix(X, GAPPY)[0], len(self.get_feature_names_out())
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
