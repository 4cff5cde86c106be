"""Our estimators keep scikit-learn's conventions, and mix with its own."""

import inspect

import numpy as np
import pytest
import sklearn.exceptions
from sklearn import base, linear_model, model_selection, pipeline, preprocessing, svm
from sklearn.utils import all_estimators
from sklearn.utils.estimator_checks import parametrize_with_checks

import core
from tests.samples import OF_TEXT, blobs, data_for, every_estimator

LEFT_OUT = {
    "SVC": {"probability"},  # deprecated in scikit-learn 1.9
    "NuSVC": {"probability"},
    "KNeighborsClassifier": {"metric_params"},
    "LogisticRegression": {"dual", "penalty", "warm_start"},
    "OneHotEncoder": {"feature_name_combiner"},
    **dict.fromkeys(
        ["CountVectorizer", "TfidfVectorizer"], frozenset(["input", "encoding", "decode_error"])
    ),
    "Lasso": {"warm_start"},
    "ElasticNet": {"warm_start"},
    "RandomForestClassifier": {"ccp_alpha", "monotonic_cst", "warm_start"},
    "RandomForestRegressor": {"ccp_alpha", "monotonic_cst", "warm_start"},
    "Pipeline": {"memory", "transform_input", "verbose"},
}
ADDED = {"IsotonicRegression": {"centered"}, "KernelRidge": {"fit_intercept"}}
OTHER_DEFAULTS = {"GaussianNB": {"var_smoothing"}}
NAMESAKES = dict(all_estimators())


def exemptions(model):
    if isinstance(model, core.Pipeline):
        return {"check_estimators_overwrite_params": "a pipeline fits the steps that it was given"}
    if isinstance(model, core.Nystroem):
        checks = (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse"))
        return dict.fromkeys(checks, "a weight is a row's chance to be drawn, and it is drawn once")
    if type(model).__name__.startswith("RandomForest"):
        checks = (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse"))
        return dict.fromkeys(checks, "the check shuffles the rows, and so a seed draws others")
    if isinstance(model, core.Ridge):
        return {"check_non_transformer_estimators_n_iter": "a direct solution has no steps"}
    if isinstance(model, core.SelectFromModel) and hasattr(model, "partial_fit"):
        return {"check_n_features_in_after_fitting": "the check gives partial_fit no classes"}
    same_weights, one_label = (
        "check_sample_weight_equivalence_on_dense_data",
        "check_classifiers_one_label_sample_weights",
    )
    if isinstance(model, core.CategoricalNB):
        return dict.fromkeys((same_weights, one_label), "the check's codes are fractions")
    if isinstance(model, core.QuadraticDiscriminantAnalysis):
        more = ["check_sample_weights_shape", "check_sample_weights_not_overwritten"] * (
            model.solver == "svd"
        )
        return dict.fromkeys((same_weights, *more), "a class of the check's has no covariance")
    if isinstance(model, core.SelfTrainingClassifier):
        return {
            "check_non_transformer_estimators_n_iter": "with all rows labelled, it has no round"
        }
    if getattr(model, "kernel", None) == "knn":
        return {one_label: "the check has fewer rows than neighbours"}
    if isinstance(model, core.NuSVC):
        return {"check_class_weight_classifiers": "nu keeps a margin however light a class is"}
    if model.accepts.pairwise:
        return {"check_estimators_nan_inf": "the check's rows have the wrong width, refused first"}
    return {}


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [
        *every_estimator(),
        core.SVC(kernel="precomputed"),
        core.OneHotEncoder(handle_unknown="ignore"),
        core.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
    ],
    expected_failed_checks=exemptions,
    xfail_strict=True,
)
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", [name for name in core.ESTIMATORS if name in NAMESAKES])
def test_parameters_and_defaults_are_those_of_the_namesake(name):
    ours = inspect.signature(core.ESTIMATORS[name]).parameters
    theirs = inspect.signature(NAMESAKES[name]).parameters
    assert set(theirs) - set(ours) == LEFT_OUT.get(name, set())
    assert set(ours) - set(theirs) == ADDED.get(name, set())
    for key in ours.keys() & theirs.keys() - OTHER_DEFAULTS.get(name, set()):
        own, other = (getattr(p.default, "__name__", p.default) for p in (ours[key], theirs[key]))
        assert own == other or own is other
        assert ours[key].kind == theirs[key].kind


@pytest.mark.parametrize(
    "model",
    [
        m
        for m in every_estimator()[: len(core.ESTIMATORS) - len(OF_TEXT)]
        if type(m).__name__ in NAMESAKES
    ],
)
def test_the_namesakes_methods_and_attributes_exist(model):
    X, y = data_for(model)
    name, params = type(model).__name__, model.get_params(deep=False)
    theirs = NAMESAKES[name](**{k: params[k] for k in params.keys() - ADDED.get(name, set())})
    if isinstance(model, core.GaussianNB):
        theirs.set_params(var_smoothing=1e-9)
    public = {name for name in dir(theirs.fit(X, y)) if not name.startswith("_")}
    routing = {name for name in public if name.endswith(("_request", "_routing", "_callbacks"))}
    unused = {
        "probA_",
        "probB_",
        "unused_param",
        "nu",
        "epsilon",
        "C",
        "class_weight",
        "probability",
        "random_state",
    }
    unused |= {"alpha", "radius", "outputs_2d_", "effective_metric_params_"}
    if name.startswith("RandomForest"):
        unused |= {"apply", "decision_path", "estimator", "estimator_params", "estimator_"}
        unused |= {"estimators_", "estimators_samples_"}
    unused |= {"path", "indicator_"} | ({"inverse_transform"} if name == "SimpleImputer" else set())
    wanted = public - routing - unused - LEFT_OUT.get(name, set())
    model.fit(X, y)
    assert {name for name in wanted if hasattr(theirs, name) != hasattr(model, name)} == set()


def test_ours_work_inside_their_search_and_pipeline():
    X, y = blobs()

    def search(scaler, classifier, chain):
        steps = chain([("scale", scaler()), ("svm", classifier(tol=1e-6))])
        grid = {"svm__C": [0.01, 1], "scale__with_std": [True, False]}
        return (
            model_selection.GridSearchCV(steps, grid, scoring="f1_macro")
            .fit(X, y)
            .cv_results_["mean_test_score"]
        )

    expected = search(preprocessing.StandardScaler, svm.SVC, pipeline.Pipeline)
    for chain in (pipeline.Pipeline, core.Pipeline):
        np.testing.assert_allclose(search(core.StandardScaler, core.SVC, chain), expected)


def test_theirs_work_inside_our_pipeline():
    X, y = blobs()
    steps = [preprocessing.Normalizer(), "passthrough", linear_model.LogisticRegression()]
    ours = core.clone(core.make_pipeline(*steps)).fit(X, y)
    assert base.is_classifier(ours)
    assert not hasattr(ours, "transform")
    theirs = pipeline.make_pipeline(*steps).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
    assert list(ours.named_steps) == list(theirs.named_steps)
    with pytest.raises(core.InputError, match="cannot take weights"):
        ours.fit(X, y, sample_weight=np.ones(len(X)))


def test_their_global_settings_are_followed():
    X, y = blobs()
    with sklearn.config_context(transform_output="pandas", enable_metadata_routing=True):
        assert list(core.StandardScaler().fit_transform(X).columns) == [f"x{j}" for j in range(5)]
        chain, weights = pipeline.make_pipeline(core.StandardScaler(), core.SVC()), (y > 0) * 1.0
        assert chain.fit(X, y, sample_weight=weights).classes_.tolist() == [1, 2]
        assert chain.score(X, y) < chain.score(X, y, sample_weight=weights)


def test_our_scorers_get_weights_in_their_search():
    X, y = blobs(spread=2)
    ours, theirs = (
        model_selection.GridSearchCV(core.SVC(), {"C": [1]}, scoring=scoring).fit(
            X, y, sample_weight=y + 1.0
        )
        for scoring in (core.get_scorer("accuracy"), "accuracy")
    )
    assert ours.best_score_ == pytest.approx(theirs.best_score_)


def test_their_warning_filters_catch_ours():
    with pytest.warns(sklearn.exceptions.ConvergenceWarning):
        core.SVC(max_iter=1).fit(*blobs())
