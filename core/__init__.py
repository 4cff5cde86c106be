"""Classical machine learning with scikit-learn's names, on NumPy, SciPy and Numba."""

from core.archives.files import load, save
from core.base.declaration import EXPORTED
from core.base.errors import (
    ConvergenceWarning,
    CoreError,
    DataConversionWarning,
    FitFailedWarning,
    FormatError,
    InputError,
    NotFittedError,
    ParameterError,
    TooLargeError,
)
from core.base.estimator import Estimator, clone
from core.base.progress import report_progress
from core.base.table import Column, Table
from core.calibration.classifier import CalibratedClassifierCV
from core.compose.columns import ColumnTransformer
from core.compose.pipeline import Pipeline, make_pipeline
from core.conversion.models import from_sklearn
from core.covariance.estimators import OAS, EmpiricalCovariance, LedoitWolf, ShrunkCovariance
from core.discriminant_analysis.linear import LinearDiscriminantAnalysis
from core.discriminant_analysis.quadratic import QuadraticDiscriminantAnalysis
from core.ensemble.forests import RandomForestClassifier, RandomForestRegressor
from core.feature_selection.elimination import RFE, RFECV
from core.feature_selection.from_model import SelectFromModel
from core.feature_selection.information import mutual_info_classif, mutual_info_regression
from core.feature_selection.mrmr import SelectMRMR
from core.feature_selection.scores import chi2, f_classif, f_oneway, f_regression, r_regression
from core.feature_selection.sequential import SequentialFeatureSelector
from core.feature_selection.univariate import (
    GenericUnivariateSelect,
    SelectFdr,
    SelectFpr,
    SelectFwe,
    SelectKBest,
    SelectPercentile,
)
from core.feature_selection.variance import VarianceThreshold
from core.isotonic.functions import check_increasing, isotonic_regression
from core.isotonic.regression import IsotonicRegression
from core.kernel_approximation.additive import AdditiveChi2Sampler
from core.kernel_approximation.fourier import RBFSampler, SkewedChi2Sampler
from core.kernel_approximation.nystroem import Nystroem
from core.kernel_approximation.sketch import PolynomialCountSketch
from core.kernel_ridge.regression import KernelRidge
from core.linear_model.logistic import LogisticRegression
from core.linear_model.regression import ElasticNet, Lasso, Ridge
from core.metrics.scorers import get_scorer, get_scorer_names
from core.model_selection.search import GridSearchCV
from core.model_selection.splitters import (
    GroupKFold,
    KFold,
    Splitter,
    StratifiedGroupKFold,
    StratifiedKFold,
    TimeSeriesSplit,
)
from core.model_selection.validation import cross_validate
from core.naive_bayes.categorical import CategoricalNB
from core.naive_bayes.counts import BernoulliNB, ComplementNB, MultinomialNB
from core.naive_bayes.gaussian import GaussianNB
from core.neighbors.classifier import KNeighborsClassifier
from core.preprocessing.encoders import OneHotEncoder, OrdinalEncoder
from core.preprocessing.imputer import SimpleImputer
from core.preprocessing.scalers import MinMaxScaler, StandardScaler
from core.semi_supervised.propagation import LabelPropagation, LabelSpreading
from core.semi_supervised.self_training import SelfTrainingClassifier
from core.svm.linear import LinearSVC, LinearSVR, l1_min_c
from core.svm.one_class import OneClassSVM
from core.svm.svc import SVC, NuSVC
from core.svm.svr import SVR, NuSVR
from core.tabular.bayes import MixedNB
from core.tabular.encoder import TableEncoder
from core.tabular.prepared import Prepared, prepare
from core.text.vectorizers import CountVectorizer, TfidfVectorizer

__all__ = [
    "OAS",
    "RFE",
    "RFECV",
    "SVC",
    "SVR",
    "AdditiveChi2Sampler",
    "BernoulliNB",
    "CalibratedClassifierCV",
    "CategoricalNB",
    "Column",
    "ColumnTransformer",
    "ComplementNB",
    "ConvergenceWarning",
    "CoreError",
    "CountVectorizer",
    "DataConversionWarning",
    "ElasticNet",
    "EmpiricalCovariance",
    "Estimator",
    "FitFailedWarning",
    "FormatError",
    "GaussianNB",
    "GenericUnivariateSelect",
    "GridSearchCV",
    "GroupKFold",
    "InputError",
    "IsotonicRegression",
    "KFold",
    "KNeighborsClassifier",
    "KernelRidge",
    "LabelPropagation",
    "LabelSpreading",
    "Lasso",
    "LedoitWolf",
    "LinearDiscriminantAnalysis",
    "LinearSVC",
    "LinearSVR",
    "LogisticRegression",
    "MinMaxScaler",
    "MixedNB",
    "MultinomialNB",
    "NotFittedError",
    "NuSVC",
    "NuSVR",
    "Nystroem",
    "OneClassSVM",
    "OneHotEncoder",
    "OrdinalEncoder",
    "ParameterError",
    "Pipeline",
    "PolynomialCountSketch",
    "Prepared",
    "QuadraticDiscriminantAnalysis",
    "RBFSampler",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "Ridge",
    "SelectFdr",
    "SelectFpr",
    "SelectFromModel",
    "SelectFwe",
    "SelectKBest",
    "SelectMRMR",
    "SelectPercentile",
    "SelfTrainingClassifier",
    "SequentialFeatureSelector",
    "ShrunkCovariance",
    "SimpleImputer",
    "SkewedChi2Sampler",
    "StandardScaler",
    "StratifiedGroupKFold",
    "StratifiedKFold",
    "Table",
    "TableEncoder",
    "TfidfVectorizer",
    "TimeSeriesSplit",
    "TooLargeError",
    "VarianceThreshold",
    "check_increasing",
    "chi2",
    "clone",
    "cross_validate",
    "f_classif",
    "f_oneway",
    "f_regression",
    "from_sklearn",
    "get_scorer",
    "get_scorer_names",
    "isotonic_regression",
    "l1_min_c",
    "load",
    "make_pipeline",
    "mutual_info_classif",
    "mutual_info_regression",
    "prepare",
    "r_regression",
    "report_progress",
    "save",
]

EXPORTED.update({name: globals()[name] for name in __all__})
for _member in EXPORTED.values():
    _member.__module__ = __name__  # saved models name `core.<Name>`, so modules are free to move

ESTIMATORS: dict[str, type[Estimator]] = {
    name: member
    for name, member in sorted(EXPORTED.items())
    if isinstance(member, type)
    and issubclass(member, Estimator)
    and member not in (Estimator, Prepared)
}
"""Every exported estimator, but for the one that `prepare` makes. The service, the reference and
the common checks walk this."""

SPLITTERS: dict[str, type[Splitter]] = {
    name: member
    for name, member in sorted(EXPORTED.items())
    if isinstance(member, type) and issubclass(member, Splitter)
}
"""Every exported splitter."""
