"""Converted scikit-learn models give scikit-learn's answers, also after a trip
through an archive."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import (
    calibration,
    compose,
    ensemble,
    feature_selection,
    impute,
    isotonic,
    kernel_ridge,
    linear_model,
    neighbors,
    svm,
)
from sklearn import discriminant_analysis as da
from sklearn import feature_selection as fs
from sklearn import kernel_approximation as ka
from sklearn import linear_model as lm
from sklearn import model_selection as ms
from sklearn import naive_bayes as nb
from sklearn import preprocessing as pre
from sklearn import semi_supervised as semi
from sklearn.base import clone, is_regressor
from sklearn.feature_extraction import text
from sklearn.pipeline import Pipeline, make_pipeline

import core
from tests.samples import answers, assert_same_answers, blobs, mixed_table

pytestmark = pytest.mark.filterwarnings("ignore")

_SCORED = [
    fs.SelectKBest(fs.chi2, k=2),
    fs.SelectPercentile(percentile=50),
    fs.SelectFdr(),
    fs.SelectFpr(),
    fs.SelectFwe(),
]
MODELS = [
    *(svm.SVC(kernel=kernel, coef0=0.3) for kernel in ("linear", "poly", "rbf", "sigmoid")),
    svm.SVC(gamma="auto", decision_function_shape="ovo"),
    svm.NuSVC(nu=0.3),
    svm.SVR(),
    svm.NuSVR(kernel="linear"),
    svm.LinearSVC(),
    svm.LinearSVC(penalty="l1"),
    svm.LinearSVR(),
    svm.OneClassSVM(),
    neighbors.KNeighborsClassifier(),
    neighbors.KNeighborsClassifier(p=None, metric="euclidean"),
    neighbors.KNeighborsClassifier(p=np.inf, weights="distance"),
    neighbors.KNeighborsClassifier(3, weights="distance", p=3, algorithm="ball_tree"),
    lm.LogisticRegression(),
    lm.LogisticRegression(solver="saga", l1_ratio=0.5),
    lm.LogisticRegressionCV(Cs=2, cv=2),
    lm.LinearRegression(),
    lm.Ridge(),
    lm.RidgeCV(),
    lm.Lasso(alpha=0.01),
    lm.ElasticNetCV(cv=2),
    kernel_ridge.KernelRidge(),
    kernel_ridge.KernelRidge(kernel="rbf", gamma=0.2),
    nb.GaussianNB(),
    nb.MultinomialNB(),
    nb.ComplementNB(norm=True),
    nb.BernoulliNB(binarize=1),
    nb.CategoricalNB(min_categories=12),
    *(da.LinearDiscriminantAnalysis(solver=solver) for solver in ("svd", "lsqr", "eigen")),
    da.QuadraticDiscriminantAnalysis(reg_param=0.1),
    semi.LabelPropagation(gamma=0.5),
    semi.LabelSpreading(gamma=0.5),
    semi.SelfTrainingClassifier(nb.GaussianNB()),
    *(
        calibration.CalibratedClassifierCV(svm.SVC(), method=own, cv=ms.KFold(2))
        for own in ("sigmoid", "isotonic", "temperature")
    ),
    ensemble.RandomForestClassifier(20),
    ensemble.RandomForestRegressor(20),
    ensemble.ExtraTreesClassifier(5),
    pre.StandardScaler(),
    pre.StandardScaler(with_mean=False, with_std=False),
    pre.MinMaxScaler((-1, 2), clip=True),
    *_SCORED,
    fs.GenericUnivariateSelect(mode="k_best", param=3),
    fs.VarianceThreshold(0.9),
    fs.VarianceThreshold(),
    fs.SelectKBest(lambda X, y: X.std(axis=0), k=2),
    fs.RFE(lm.LogisticRegression()),
    fs.RFECV(svm.LinearSVC(), cv=2),
    fs.SelectFromModel(ensemble.RandomForestClassifier(5), max_features=2, threshold=-np.inf),
    fs.SelectFromModel(svm.LinearSVC(penalty="l1", C=0.02)),
    fs.SequentialFeatureSelector(nb.GaussianNB(), cv=2),
    ka.RBFSampler(gamma="scale", random_state=np.random.RandomState(0)),
    ka.SkewedChi2Sampler(),
    ka.AdditiveChi2Sampler(),
    ka.PolynomialCountSketch(),
    ka.PolynomialCountSketch(coef0=1, degree=3),
    ka.Nystroem(n_components=9, gamma=0.3),
    make_pipeline(pre.StandardScaler(), "passthrough", fs.SelectKBest(k=3), svm.SVC()),
    ms.GridSearchCV(make_pipeline(pre.MinMaxScaler(), svm.SVC()), {"svc__C": [1, 9]}, cv=2),
]


def assert_converts(model, X):
    ours = core.from_sklearn(model)
    core.save(ours, file := io.BytesIO())
    for own in (ours, core.load(io.BytesIO(file.getvalue()))):
        found = {
            name: value for name, value in answers(own, X).items() if name != "predict_log_proba"
        }
        expected = {name: getattr(model, name)(X) for name in found}
        assert {"predict", "transform"} & found.keys()
        assert hasattr(model, "predict_proba") == ("predict_proba" in found)
        if "predict" in found and found["predict"].dtype.kind in "OU":
            assert found.pop("predict").tolist() == expected.pop("predict").tolist()
        assert_same_answers(
            found, {k: v.toarray() if sp.issparse(v) else v for k, v in expected.items()}
        )


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    MODELS,
)
def test_numeric_models(model, classes):
    X, y = blobs(200, classes=classes)
    X = np.abs(np.round(X) if isinstance(model, nb.CategoricalNB) else X)
    y = (
        X[:, 0] + y
        if is_regressor(model)
        else y
        if "semi" in type(model).__module__
        else np.array(["a", "b", "c"])[y]
    )
    takes_sparse = (
        classes == 2
        and model.__sklearn_tags__().input_tags.sparse
        and core.from_sklearn(clone(model).fit(X, y)).accepts.sparse
    )
    X = sp.csr_matrix(X) if takes_sparse and "lambda" not in repr(model) else X
    assert_converts(clone(model).fit(X[:120], y[:120]), X[120:])


def test_isotonic_regression_and_several_targets():
    X, _ = blobs()
    assert_converts(
        isotonic.IsotonicRegression(out_of_bounds="clip").fit(X[:80, 0], X[:80, :2].sum(axis=1)),
        X[:, 0],
    )
    for model in (lm.Ridge(), kernel_ridge.KernelRidge(kernel="poly")):
        assert_converts(model.fit(X, X[:, :2] ** 2), X)


def test_a_forest_sends_gaps_and_values_near_a_cut_the_same_way():
    X, y = blobs()
    X[::7, 0] = np.nan
    model = ensemble.RandomForestClassifier(5, random_state=0).fit(X, y)
    cuts = model.estimators_[0].tree_.threshold
    cuts = cuts[np.isfinite(cuts)]
    near = np.concatenate([cuts * (1 + step) for step in (-1e-7, -3e-8, 0, 3e-8, 1e-7)])
    assert_converts(model, np.vstack((X, np.tile(near[:, np.newaxis], 5))))


@pytest.mark.parametrize(
    "encoder",
    [
        pre.OneHotEncoder(handle_unknown="ignore"),
        pre.OneHotEncoder(drop="first", max_categories=3, handle_unknown="infrequent_if_exist"),
        pre.OrdinalEncoder(
            handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
        ),
    ],
)
def test_a_pipeline_on_a_real_table(encoder):
    records, y = mixed_table()
    frame = pd.DataFrame(records).assign(count=range(120))
    frame.loc[::9, "port"] = np.nan
    parts = [
        (
            "numbers",
            make_pipeline(impute.SimpleImputer(add_indicator=True), pre.StandardScaler()),
            ["size"],
        ),
        ("plain", clone(encoder), ["port", "paid"]),
        (
            "filled",
            make_pipeline(impute.SimpleImputer(strategy="constant"), clone(encoder)),
            compose.make_column_selector("port"),
        ),
        (
            "words",
            text.TfidfVectorizer(stop_words="english", ngram_range=(1, 2), sublinear_tf=True),
            "note",
        ),
        ("letters", text.CountVectorizer(analyzer="char_wb"), "note"),
        ("unused", "drop", ["day"]),
    ]
    model = make_pipeline(
        compose.ColumnTransformer(parts, remainder="passthrough"), lm.LogisticRegression()
    ).fit(frame, y)
    frame.loc[1, "port"] = "unseen"
    assert_converts(model, frame)
    assert_converts(model[0], frame)


def test_a_converted_naive_bayes_goes_on_learning():
    X, y = blobs()
    ours = core.from_sklearn(nb.GaussianNB().fit(X[:60], y[:60])).partial_fit(X[60:], y[60:])
    np.testing.assert_allclose(
        ours.predict_proba(X), nb.GaussianNB().fit(X, y).predict_proba(X), atol=1e-7
    )
    with pytest.raises(core.ParameterError, match="converted"):
        core.from_sklearn(da.LinearDiscriminantAnalysis().fit(X, y)).partial_fit(X, y)


def test_the_step_that_cannot_be_converted_is_named():
    X, y = blobs()

    class Own(svm.SVC): ...

    inner = Pipeline([("log", pre.FunctionTransformer(np.abs))])
    for model, words in (
        (
            Pipeline([("prepare", inner), ("svm", svm.SVC())]).fit(X, y),
            "'prepare__log', a FunctionTransformer",
        ),
        (neighbors.NearestCentroid().fit(X, y), "This NearestCentroid"),
        (neighbors.KNeighborsClassifier(metric="canberra").fit(X, y), "metric"),
        (neighbors.KNeighborsClassifier(metric_params={"w": X[0] ** 2}).fit(X, y), "metric_params"),
        (neighbors.KNeighborsClassifier().fit(X, np.column_stack((y, y))), "several targets"),
        (svm.SVC(kernel=lambda A, B: A @ B.T).fit(X, y), "kernel is a function"),
        (Own().fit(X, y), "not one of scikit-learn's own"),
        (svm.SVC(), "not fitted"),
    ):
        with pytest.raises(core.ParameterError, match=words):
            core.from_sklearn(model)


@pytest.mark.parametrize("name", ["RFECV", "SequentialFeatureSelector"])
def test_a_converted_wrapper_tells_which_columns_it_chose(name):
    theirs = getattr(feature_selection, name)(linear_model.Ridge()).fit(*blobs(60, 4))
    ranks = core.from_sklearn(theirs).findings().ranks
    np.testing.assert_array_equal(ranks == 1, theirs.get_support())
