"""The rules for classifiers and regressors."""

from typing import Any

import numpy as np

from core.base.inputs import SPARSE, read_matrix
from core.base.targets import Labels
from core.conversion.rules import Rule, Unconvertible
from core.feature_selection.importances import last_model
from core.naive_bayes.categorical import CategoricalNB
from core.numerics.arrays import to_dense
from core.numerics.statistics import ClassStatistics
from core.numerics.trees.walk import Trees


def _machine(ours: Any, theirs: Any, inner: Any) -> None:
    gamma = theirs.gamma if not isinstance(theirs.gamma, str) else 1 / theirs.n_features_in_
    if theirs.gamma == "scale":  # which no public attribute holds
        gamma = theirs._gamma
    ours._kernel = (theirs.kernel, float(gamma), float(theirs.coef0), int(theirs.degree))
    if not hasattr(theirs, "classes_"):
        ours.n_support_ = np.array([theirs.support_.size])


def _linear(ours: Any, theirs: Any, inner: Any) -> None:
    ours.coef_ = to_dense(ours.coef_)


def _logistic(ours: Any, theirs: Any, inner: Any) -> None:
    _linear(ours, theirs, inner)
    scores = theirs.decision_function(
        row := np.ones((1, theirs.n_features_in_)) / (1 + np.abs(ours.coef_).sum())
    ).ravel()
    shares = np.exp(np.append(0, scores) if scores.size == 1 else scores - scores.max())
    if not np.allclose(theirs.predict_proba(row)[0], shares / shares.sum()):
        raise Unconvertible("its probabilities are of each class against the rest")


def _regression(ours: Any, theirs: Any, inner: Any) -> None:
    weights = np.atleast_2d(ours.coef_)
    ours._rule = (weights.T.copy(), np.zeros(len(weights)) + ours.intercept_)


def _kernel_ridge(ours: Any, theirs: Any, inner: Any) -> None:
    ours.kernel_params = None  # which scikit-learn ignores
    ours._settle_kernel(ours.X_fit_)
    ours._dual, ours._primal = ours.dual_coef_.reshape(len(ours.dual_coef_), -1), None
    ours.X_fit_, ours.intercept_ = ours.X_fit_.astype(float), 0.0


def _gaussian(ours: Any, theirs: Any, inner: Any) -> None:
    variances = np.maximum(ours.var_ - ours.epsilon_, 0)
    ours._moments = ClassStatistics.of(
        ours.class_count_[:, np.newaxis], ours.theta_, variances
    ).cells


def _bernoulli(ours: Any, theirs: Any, inner: Any) -> None:
    with np.errstate(divide="ignore"):
        ours._absent = np.log(-np.expm1(ours.feature_log_prob_))


def _categorical(ours: CategoricalNB, theirs: Any, inner: Any) -> None:
    ours._counts = np.hstack(theirs.category_count_)
    ours._logs = np.hstack(theirs.feature_log_prob_)
    ours.n_categories_ = np.array([own.shape[1] for own in theirs.feature_log_prob_])


def _discriminant(ours: Any) -> None:
    ours._moments = ClassStatistics.of(np.ones(1), ours.means_, np.zeros(1)).cells
    ours._spreads, ours._lacking = [], None


def _linear_discriminant(ours: Any, theirs: Any, inner: Any) -> None:
    _discriminant(ours)
    weights, levels, origin = ours.coef_.T.copy(), ours.intercept_, np.zeros(ours.coef_.shape[1])
    ours._rule = ours._decision = (weights, levels, origin)
    if levels.size == 1:
        ours._rule = (np.hstack((0 * weights, weights)), np.append(0, levels), origin)
    ours._projection = None
    if theirs.solver != "lsqr":
        wanted = theirs.n_components or min(len(ours.classes_) - 1, origin.size)
        ours._projection = (ours.scalings_[:, :wanted].copy(), getattr(ours, "xbar_", origin))


def _quadratic_discriminant(ours: Any, theirs: Any, inner: Any) -> None:
    _discriminant(ours)
    parts = list(
        zip(ours.means_, theirs.rotations_, map(np.float64, theirs.scalings_), strict=True)
    )
    ours._roots, ours._identity = [(axes * spread**0.5).T for _, axes, spread in parts], 0.0
    ours._ellipsoids = [
        (mean, np.ascontiguousarray(axes / spread**0.5), 0.0) for mean, axes, spread in parts
    ]
    ours._levels = np.log(ours.priors_) - np.array(
        [np.log(spread).sum() / 2 for *_, spread in parts]
    )


def _isotonic(ours: Any, theirs: Any, inner: Any) -> None:
    ours.n_features_in_ = 1


def _graph(ours: Any, theirs: Any, inner: Any) -> None:
    rows, totals = ours.X_.shape[0], ours.label_distributions_.sum(axis=0)
    kernel = (theirs.kernel, float(theirs.gamma), int(theirs.n_neighbors))
    ours.X_ = ours.X_.astype(float)
    ours._nodes = (kernel, np.arange(rows), np.ones(rows), totals / totals.sum())


def _neighbours(ours: Any, theirs: Any, inner: Any) -> None:
    if theirs.outputs_2d_:
        raise Unconvertible("it has several targets")
    if theirs.metric_params:
        raise Unconvertible("its distance has metric_params")
    if theirs.metric == "infinity" or (theirs.metric == "minkowski" and theirs.p == np.inf):
        ours.metric = "chebyshev"
    ours.p = ours.p if ours.metric == "minkowski" else 2
    rows = read_matrix(theirs._fit_X, SPARSE)[0]  # which no public attribute holds
    ours._fit(rows.astype(float), Labels(ours.classes_, theirs._y.astype(np.intp)), None)


def _self_training(ours: Any, theirs: Any, inner: Any) -> None:
    ours.estimator_, ours._columns = inner(theirs.estimator_, "estimator"), None


def _calibrated(ours: Any, theirs: Any, inner: Any) -> None:
    def curve(own: Any) -> Any:
        if theirs.method == "isotonic":
            return inner(own, "calibrator")
        return (float(own.a_), float(own.b_)) if theirs.method == "sigmoid" else (float(own.beta_),)

    ours._members = []
    for own in theirs.calibrated_classifiers_:
        last = last_model(model := inner(own.estimator, "estimator"))
        if theirs.method == "temperature" and last.classes_.dtype.kind == "i":
            coded = np.array_equal(
                last.classes_, np.arange(len(ours.classes_))
            )  # as it may fit them
            last.classes_ = ours.classes_ if coded else last.classes_
        ours._members.append(
            (model, list(map(curve, own.calibrators)), ours.classes_, theirs.method, None)
        )


def _forest(ours: Any, theirs: Any, inner: Any) -> None:
    if theirs.n_outputs_ != 1:
        raise Unconvertible("it has several targets")
    shares = hasattr(theirs, "classes_")
    ours._trees = tuple(Trees.joined([_tree(own.tree_, shares) for own in theirs.estimators_]))
    if not shares:
        ours._scale = (0.0, 1.0)


def _tree(tree: Any, shares: bool) -> Trees:
    """Our nodes have their two children side by side."""
    inner = np.flatnonzero(tree.children_left >= 0)
    order = np.append(0, np.column_stack((tree.children_left[inner], tree.children_right[inner])))
    places = np.argsort(order)
    is_leaf = tree.children_left[order] < 0
    questions = np.where(
        is_leaf, 1, 2 * tree.feature[order] + (tree.missing_go_to_left[order] != 0)
    )
    children = np.where(is_leaf, np.arange(order.size), places[tree.children_left[order]])
    values = tree.value[order, 0] * is_leaf[:, np.newaxis]
    values = values / np.maximum(values.sum(axis=1, keepdims=True), 1e-300) if shares else values
    nodes, slots = np.nonzero((values != 0) if shares else is_leaf[:, np.newaxis])
    return Trees(
        np.zeros(1, np.int32),
        np.column_stack((questions, children)).astype(np.int32),
        np.where(is_leaf, np.inf, _in_doubles(tree.threshold[order])),
        np.searchsorted(nodes, np.arange(order.size + 1)).astype(np.int32),
        slots.astype(np.int32),
        values[nodes, slots],
    )


def _in_doubles(cuts: Any) -> Any:
    """For each cut, the largest double that is at most the cut once it is rounded to a single."""
    with np.errstate(over="ignore", invalid="ignore"):
        below = cuts.astype(np.float32)
        below = np.where(below > cuts, np.nextafter(below, np.float32(-np.inf)), below)
        middle = (below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2
        return np.where(middle.astype(np.float32) > below, np.nextafter(middle, -np.inf), middle)


_OF_SVM = ("C", "nu", "class_weight", "tol", "cache_size", "max_iter")
RULES = {
    **dict.fromkeys(("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"), Rule(_machine, _OF_SVM)),
    **dict.fromkeys(("LinearSVC", "LinearSVR"), Rule(_linear)),
    **dict.fromkeys(
        ("LogisticRegression", "LogisticRegressionCV"),
        Rule(
            _logistic, becomes="LogisticRegression", parameters={"l1_ratio": 0, "solver": "lbfgs"}
        ),
    ),
    **{
        name + cv: Rule(_regression, becomes=name)
        for name in ("Ridge", "Lasso", "ElasticNet")
        for cv in ("", "CV")
    },
    "LinearRegression": Rule(_regression, becomes="Ridge", parameters={"alpha": 0}),
    "KernelRidge": Rule(_kernel_ridge, ("alpha", "kernel_params")),
    "GaussianNB": Rule(_gaussian),
    **dict.fromkeys(("MultinomialNB", "ComplementNB"), Rule()),
    "BernoulliNB": Rule(_bernoulli, ()),
    "CategoricalNB": Rule(_categorical),
    "LinearDiscriminantAnalysis": Rule(_linear_discriminant),
    "QuadraticDiscriminantAnalysis": Rule(_quadratic_discriminant),
    "IsotonicRegression": Rule(_isotonic, ()),
    **dict.fromkeys(("LabelPropagation", "LabelSpreading"), Rule(_graph)),
    "KNeighborsClassifier": Rule(_neighbours, ("algorithm", "leaf_size", "n_jobs")),
    "SelfTrainingClassifier": Rule(_self_training),
    "CalibratedClassifierCV": Rule(_calibrated),
    **{
        trees + kind: Rule(_forest, becomes=f"RandomForest{kind}")
        for trees in ("RandomForest", "ExtraTrees")
        for kind in ("Classifier", "Regressor")
    },
}
