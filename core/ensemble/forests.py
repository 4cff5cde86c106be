"""Random forests, after Breiman (2001)."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import field
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Gt, Le

from core.base import progress
from core.base.declaration import Jobs, NonNegative, Share, Verbose, estimator, fitted
from core.base.errors import ParameterError
from core.base.estimator import Estimator
from core.base.forms import Cells, Count, Places, Sizes
from core.base.inputs import GAPPY, Accepts
from core.base.randomness import Seed, random_state
from core.base.targets import Labels, Weights, weighted_rows
from core.metrics.classification import accuracy
from core.metrics.regression import Errors
from core.numerics.arrays import Array, Floats, Indices, Matrix
from core.numerics.statistics import constant_columns
from core.numerics.threads import map_parts
from core.numerics.trees.growth import Tree, draw_counts, grow
from core.numerics.trees.ranks import Ranks
from core.numerics.trees.splits import Rules, Sample
from core.numerics.trees.walk import QUESTION, Trees
from core.roles.predictors import Classifier, Regressor, class_weights

Columns = Literal["sqrt", "log2"] | Count | Share | None

_MOST_COPIES = 8  # of the mean row: drawing more would put every row into every tree


@estimator
class Forest(Estimator):
    """Averages trees that each see a random sample of the rows, and of the columns at a split."""

    n_estimators: Annotated[int, Ge(1), Le(1_000_000)] = field(default=100, kw_only=False)
    """The number of trees."""
    max_depth: Count | None = None
    """The most splits from the root to a leaf."""
    min_samples_split: Annotated[int, Ge(2), Le(2**31 - 1)] | Share = 2
    """The fewest rows in a node that is split: a count, or a share of all rows."""
    min_samples_leaf: Count | Share = 1
    """The fewest rows in a leaf: a count, or a share of all rows."""
    min_weight_fraction_leaf: Annotated[float, Ge(0), Le(0.5)] = 0.0
    """The least share of the weight in a leaf."""
    max_features: Columns = "sqrt"
    """How many columns a split chooses from: a count, a share, a function of the total, or all."""
    max_leaf_nodes: Annotated[int, Ge(2), Le(2**31 - 1)] | None = None
    """The most leaves in a tree. The best splits are made first."""
    min_impurity_decrease: NonNegative = 0.0
    """The least that a split must take off the tree's mean impurity."""
    bootstrap: bool = True
    """Whether each tree draws its rows, by their weights and with replacement, or gets them all."""
    oob_score: bool | Callable[..., float] = False
    """Whether to score each row by the trees that did not draw it."""
    n_jobs: Jobs = None
    """Accepted for compatibility: every core is used."""
    random_state: Seed = None
    """The seed of the draws."""
    verbose: Verbose = 0
    """Whether to print a summary of the fit."""
    max_samples: Count | Annotated[float, Gt(0), Le(100)] | None = None
    """How many rows a tree draws: a count, or a multiple of their number."""

    feature_importances_: Floats = fitted()
    """Each column's share of what the splits take off the impurity, averaged over the trees."""
    n_outputs_: int = fitted()
    """The number of targets, which is 1."""
    oob_score_: float = fitted()
    """With `oob_score`, the accuracy or R squared of those predictions."""
    _trees: tuple[Array, ...] = fitted(
        (
            Places("trees", "nodes"),
            Cells("nodes 2"),
            "nodes",
            Places("spans"),
            Places("leaves"),
            "leaves",
        )
    )

    _effort = 3.0

    @property
    def accepts(self) -> Accepts:
        return GAPPY

    def check_params(self) -> None:
        super().check_params()
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            given = "oob_score" if self.oob_score else "max_samples"
            raise ParameterError(f"{type(self).__name__}: {given} needs bootstrap.")

    def _grow(
        self, X: Matrix, y: Labels, values: Floats, unit: float, weights: Weights, factors: Floats
    ) -> Floats:
        """Set the trees, in which a row adds its value to its class's slot. `unit` is that of the
        values, and `factors` multiply the weights.

        With `oob_score`, returns each row's mean of the trees that left it out, or NaN.
        """
        rows, own = weighted_rows(X.shape[0], factors if weights is None else weights * factors)
        part = X if rows.size == X.shape[0] else X[rows]
        varying = np.flatnonzero(~constant_columns(part, None))
        data = Ranks.of(part if varying.size == X.shape[1] else part[:, varying])
        rules = self._rules(rows.size, X.shape[1], varying.size, unit)
        slots, values, count = y.codes[rows].astype(np.int32), values[rows], len(y.classes)
        cumulative = np.cumsum(own)
        draws = self._draws(None if weights is None else weights[rows], rows.size)
        seeds = random_state(self.random_state).randint(
            2**63, size=self.n_estimators, dtype=np.uint64
        )
        report, grown = progress.listener(), []

        def drawn(state: Array) -> Floats:
            return draw_counts(cumulative, draws, state) if self.bootstrap else own

        def tree(turn: int) -> Tree:
            sample = Sample.of(slots, count, values, varying.size, seeds[turn : turn + 1].copy())
            found = grow(data, sample, rules, self._reweighed(drawn(sample.state), slots))
            questions = found.nodes.links[:, QUESTION]
            if found.columns.size and varying.size < X.shape[1]:
                questions[:] = 2 * varying[questions >> 1] + (questions & 1)
            grown.append(turn)
            report(len(grown) / seeds.size)
            return found

        trees = map_parts(tree, seeds.size)
        self._keep(trees, varying, X.shape[1])
        sums, votes = np.zeros((X.shape[0], count)), np.zeros((X.shape[0], 1))
        for turn, found in enumerate(trees if self.oob_score else ()):
            unseen = np.ones(X.shape[0], bool)
            unseen[rows] = drawn(seeds[turn : turn + 1].copy()) == 0
            sums[unseen] += found.nodes.sums(X[unseen], count)
            votes[unseen] += 1
        return sums / np.where(votes, votes, np.nan)

    def _reweighed(self, weights: Floats, slots: Array) -> Floats:
        return weights

    def _draws(self, weights: Weights, rows: int) -> int:
        """A few whole copies of a row count as that many rows."""
        whole = weights is not None and weights.mean() <= _MOST_COPIES and not (weights % 1).any()
        total, given = weights.sum() if whole and weights is not None else 0, self.max_samples
        if isinstance(given, int | np.integer):
            return int(given)
        return max(int((given or 1) * (total or rows)), 1)

    def _rules(self, rows: int, width: int, varying: int, unit: float) -> Rules:
        def count(given: float) -> int:
            return int(given) if isinstance(given, int | np.integer) else math.ceil(given * rows)

        tried: Any = self.max_features or width
        if isinstance(tried, str):
            tried = int(math.sqrt(width) if tried == "sqrt" else math.log2(width))
        elif not isinstance(tried, int | np.integer):
            tried = int(tried * width)
        return Rules(
            getattr(self, "criterion", "") in ("entropy", "log_loss"),
            math.ceil(tried * varying / width),  # as many as if constant columns were drawn too
            int(self.max_depth or rows),
            int(self.max_leaf_nodes or 0),
            count(self.min_samples_split),
            count(self.min_samples_leaf),
            float(self.min_weight_fraction_leaf) * (1 - 1e-12),
            float(self.min_impurity_decrease) / unit / unit,
        )

    def _keep(self, trees: list[Tree], varying: Indices, width: int) -> None:
        columns = varying[np.concatenate([tree.columns for tree in trees])]
        shares = np.concatenate([tree.gains / (tree.gains.sum() or 1) for tree in trees])
        self.feature_importances_ = np.bincount(columns, shares, width) / (shares.sum() or 1)
        self._trees, self.n_outputs_ = tuple(Trees.joined([tree.nodes for tree in trees])), 1
        for name in [name for name in vars(self) if name.startswith("oob_") and name[-1] == "_"]:
            delattr(self, name)
        if self.verbose:
            print(f"{len(trees)} trees, {columns.size} splits")

    def _score_unseen(
        self, measure: Callable[..., float], y: Array, found: Array, means: Floats, weights: Weights
    ) -> None:
        known = ~np.isnan(means[:, 0]) & (True if weights is None else weights > 0)
        if np.isnan(means).any():
            message = "Some rows are in every tree, so oob_score_ leaves them out. Add trees."
            warnings.warn(message, stacklevel=5)
        if not known.any():
            self.oob_score_ = math.nan
        elif callable(self.oob_score):
            self.oob_score_ = self.oob_score(y[known], found[known])
        else:
            own = np.ones(known.sum()) if weights is None else weights[known]
            self.oob_score_ = measure(y[known], found[known], own)

    def _means(self, X: Matrix, slots: int) -> Floats:
        trees = Trees(*self._trees)
        return trees.sums(X, slots) / trees.roots.size

    def _is_sound(self, sizes: Sizes) -> bool:
        slots = sizes.get("classes", 1)
        counted = getattr(self, "n_classes_", 1) == slots
        return counted and Trees(*self._trees).is_sound(sizes["columns"], slots)


@estimator
class RandomForestClassifier(Forest, Classifier):
    """Averages the class shares of many randomised decision trees."""

    criterion: Literal["gini", "entropy", "log_loss"] = "gini"
    """The impurity that splits lower. The last two are the same."""
    class_weight: Literal["balanced", "balanced_subsample"] | Mapping[Any, NonNegative] | None = (
        None
    )
    """A factor on the weight of each label's rows. "balanced" gives every class the same total, and
    "balanced_subsample" does so within each tree."""

    n_classes_: int = fitted(Count)
    """The number of classes."""
    oob_decision_function_: Floats = fitted()
    """With `oob_score`, each training row's probabilities from the trees that did not draw it."""

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class."""
        return self._apply(lambda X: self._means(X, self.n_classes_).astype(X.dtype, copy=False), X)

    def predict_log_proba(self, X: Any) -> Array:
        """The log probability of each class: minus infinity where no tree gives it any."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.predict_proba(X)))

    def _fit(self, X: Matrix, y: Labels, weights: Weights) -> None:
        setting: Any = None if self.class_weight == "balanced_subsample" else self.class_weight
        if not (factors := class_weights(setting, y, weights)).any():
            raise ParameterError("RandomForestClassifier: class_weight is 0 for every class.")
        means = self._grow(X, y, np.ones(X.shape[0]), 1.0, weights, factors[y.codes])
        self.classes_, self.n_classes_ = y.classes, len(y.classes)
        if self.oob_score:
            self.oob_decision_function_ = means
            self._score_unseen(accuracy, y.codes, means.argmax(axis=1), means, weights)

    def _reweighed(self, weights: Floats, slots: Array) -> Floats:
        if self.class_weight != "balanced_subsample":
            return weights
        return np.asarray(weights / np.maximum(np.bincount(slots, weights), 1e-300)[slots])

    def _predict(self, X: Matrix) -> Indices:
        return np.asarray(self._means(X, self.n_classes_).argmax(axis=1))


@estimator
class RandomForestRegressor(Forest, Regressor):
    """Averages the predictions of many randomised decision trees."""

    criterion: Literal["squared_error"] = "squared_error"
    """The impurity that splits lower."""
    max_features: Columns = 1.0

    oob_prediction_: Floats = fitted()
    """With `oob_score`, each training row's prediction from the trees that did not draw it."""
    _scale: tuple[float, float] = fitted((float, float))
    """The origin and the unit of the trees' values."""

    def _fit(self, X: Matrix, y: Floats, weights: Weights) -> None:
        held = y[weighted_rows(y.size, weights)[0]]
        origin = float(held[np.abs(held).argmin()])
        unit = math.ldexp(1.0, math.frexp(float(np.abs(held / 2 - origin / 2).max()))[1])
        one_slot = Labels(np.zeros(1), np.zeros(y.size, np.intp))
        with np.errstate(over="ignore"):  # in a row without weight
            values = y / unit - origin / unit
        means = self._grow(X, one_slot, values, unit, weights, np.ones(y.size))
        self._scale = (origin, unit)
        if self.oob_score:
            self.oob_prediction_ = origin + unit * means[:, 0]
            self._score_unseen(lambda *a: Errors(*a).r2(), y, self.oob_prediction_, means, weights)

    def _predict(self, X: Matrix) -> Array:
        return self._scale[0] + self._scale[1] * self._means(X, 1)[:, 0]
