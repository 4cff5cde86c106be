"""Classical machine learning with scikit-learn's names, on NumPy, SciPy and Numba."""

from core.base.errors import (
    ConvergenceWarning,
    CoreError,
    DataConversionWarning,
    FormatError,
    InputError,
    NotFittedError,
    ParameterError,
)
from core.base.estimator import Estimator, clone
from core.base.progress import report_progress
from core.base.table import Column, Table
from core.compose.pipeline import Pipeline, make_pipeline
from core.feature_selection.scores import f_classif, f_regression, r_regression
from core.feature_selection.univariate import SelectKBest
from core.isotonic.functions import check_increasing, isotonic_regression
from core.isotonic.regression import IsotonicRegression
from core.metrics.scorers import get_scorer, get_scorer_names
from core.naive_bayes.gaussian import GaussianNB
from core.preprocessing.scalers import MinMaxScaler, StandardScaler
from core.svm.svc import SVC

__all__ = [
    "SVC",
    "Column",
    "ConvergenceWarning",
    "CoreError",
    "DataConversionWarning",
    "Estimator",
    "FormatError",
    "GaussianNB",
    "InputError",
    "IsotonicRegression",
    "MinMaxScaler",
    "NotFittedError",
    "ParameterError",
    "Pipeline",
    "SelectKBest",
    "StandardScaler",
    "Table",
    "check_increasing",
    "clone",
    "f_classif",
    "f_regression",
    "get_scorer",
    "get_scorer_names",
    "isotonic_regression",
    "make_pipeline",
    "r_regression",
    "report_progress",
]

_public = {name: globals()[name] for name in __all__}
for _member in _public.values():
    _member.__module__ = __name__  # saved models name `core.<Name>`, so modules are free to move

ESTIMATORS: dict[str, type[Estimator]] = {
    name: member
    for name, member in sorted(_public.items())
    if isinstance(member, type) and issubclass(member, Estimator) and member is not Estimator
}
"""Every exported estimator. The service, the reference and the common checks walk this."""
