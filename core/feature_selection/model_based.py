"""What the selectors that are built round a model share."""

from dataclasses import field
from functools import partial
from typing import Any, Self

from core.base.declaration import estimator
from core.base.errors import ParameterError
from core.base.fitter import Fitter
from core.base.inputs import Accepts
from core.base.nested import Wrapped, accepts_of, check_params_of, check_room_of, target_roles_of
from core.base.targets import Weights, read_groups
from core.model_selection.folds import Target
from core.numerics.arrays import Matrix
from core.roles.selectors import Selector


@estimator
class ModelSelector(Selector):
    """A subclass writes `_select`."""

    estimator: Wrapped = field(kw_only=False)
    """The model that judges the columns."""

    _effort = 5.0

    @property
    def accepts(self) -> Accepts:
        return accepts_of(self.estimator)._replace(device=False, vector=False, table=False)

    @property
    def target_roles(self) -> set[str]:
        return target_roles_of(self.estimator)

    @property
    def takes_several_targets(self) -> bool:
        return bool(getattr(self.estimator, "takes_several_targets", False))

    @property
    def scored_model(self) -> Any:
        """The model that any folds are for."""
        return self.estimator

    def check_params(self) -> None:
        super().check_params()
        check_params_of(self.estimator)
        if self.accepts.pairwise:
            raise ParameterError(
                f"{type(self).__name__}: a precomputed kernel has no columns to select from."
            )

    def check_room(self, rows: int, room: float | None = None) -> None:
        check_room_of(self.estimator, rows, room)

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> Self:
        """Choose the columns. Weights reach the model and any scorer, and groups any splitter.

        `params` are further arguments for the model's `fit`.
        """

        def learn(X: Matrix, target: Target, weights: Weights) -> None:
            read = read_groups(groups, X.shape[0])
            self._select(Fitter(self.estimator, X, target.y, weights, read, params), target)

        return self._learn(learn, X, y, sample_weight, partial(Target.of, self.estimator))

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> Any:
        """Fit, then transform the same rows."""
        return self.fit(X, y, sample_weight, groups, **params).transform(X)

    def _select(self, fitter: Fitter, target: Target) -> None:
        raise NotImplementedError
