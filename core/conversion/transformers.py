"""The rules for preparing steps, selectors and kernel maps."""

from typing import Any

import numpy as np

from core.compose.columns import column_places
from core.conversion.rules import Rule, Unconvertible
from core.feature_selection.importances import own_importances
from core.numerics.statistics import ClassStatistics
from core.roles.selectors import ranks_from
from core.text.vectorizers import TfidfVectorizer


def _standard(ours: Any, theirs: Any, inner: Any) -> None:
    zeros = np.zeros((1, theirs.n_features_in_))
    mean, variance = (
        zeros + np.nan_to_num(0 if own is None else own) for own in (ours.mean_, ours.var_)
    )
    ours._moments = ClassStatistics.of(zeros + ours.n_samples_seen_, mean, variance).cells


def _range(ours: Any, theirs: Any, inner: Any) -> None:
    low, high = ours._interval = tuple(map(float, theirs.feature_range))
    if not np.allclose((high - low) / ours._span(), theirs.scale_, equal_nan=True):
        raise Unconvertible("it takes a column of tiny spread for constant, or the reverse")


def _imputer(ours: Any, theirs: Any, inner: Any) -> None:
    ours._marked = np.array(theirs.indicator_.features_ if theirs.add_indicator else [], np.intp)


def _encoder(ours: Any, theirs: Any, inner: Any) -> None:
    if callable(getattr(theirs, "feature_name_combiner", None)):
        raise Unconvertible("a function makes its names")
    grouped = theirs.min_frequency is not None or theirs.max_categories is not None
    rare = theirs.infrequent_categories_ if grouped else [None] * len(theirs.categories_)
    ours.categories_, ours._rare = [], []
    for levels, few in zip(theirs.categories_, rare, strict=True):
        gaps = [level is None or level != level for level in levels]
        if any(gaps[:-1]):
            raise Unconvertible("it tells None from NaN")
        if levels.dtype == np.float32 and (np.nan_to_num(levels) % 1).any():
            raise Unconvertible("its categories are fractions in float32, which no text spells")
        texts = set(map(repr, () if few is None else few.tolist()))
        ours._rare.append(np.array([repr(level) in texts for level in levels.tolist()]))
        own = levels.astype(object) if levels.dtype.kind == "U" else levels
        ours.categories_.append(np.append(own[:-1], np.nan) if gaps[-1] else own.copy())


def _vectorizer(ours: Any, theirs: Any, inner: Any) -> None:
    if theirs.input != "content":
        raise Unconvertible("it reads files")
    ours.stop_words = sorted(theirs.get_stop_words() or ()) or None
    ours.vocabulary_ = {str(term): int(place) for term, place in theirs.vocabulary_.items()}
    ours.vocabulary, ours.n_features_in_ = None, 1


def with_tfidf(counter: Any, weights: Any) -> TfidfVectorizer:
    """Our `CountVectorizer` and scikit-learn's `TfidfTransformer` after it, as one step."""
    ours = TfidfVectorizer(**counter.get_params() | weights.get_params() | {"dtype": np.float64})
    vars(ours).update({name: value for name, value in vars(counter).items() if name.endswith("_")})
    if hasattr(weights, "idf_"):
        ours.idf_ = np.array(weights.idf_, float)
    return ours


def _columns(ours: Any, theirs: Any, inner: Any) -> None:
    names = list(getattr(theirs, "feature_names_in_", ()))
    ours.transformers_, ours._places = [], []
    for name, step, columns in theirs.transformers_:
        places = column_places(columns, theirs.n_features_in_, names or None, None)
        listed = [names[place] for place in places] if names else places.tolist()
        given = columns if isinstance(columns, str | int) else listed
        ours.transformers_.append((name, inner(step, name) if places.size else "drop", given))
        ours._places.append(places)
    ours.transformers = [part for part in ours.transformers_ if part[0] != "remainder"]
    if not isinstance(theirs.verbose_feature_names_out, bool):
        ours.verbose_feature_names_out = True


def _filter(ours: Any, theirs: Any, inner: Any) -> None:
    best_first = np.lexsort((-ours.scores_, ~theirs.get_support()))
    ours.ranking_ = ranks_from(best_first, best_first.size)


def _eliminated(ours: Any, theirs: Any, inner: Any) -> None:
    ours.estimator_ = inner(theirs.estimator_, "estimator")


def _from_model(ours: Any, theirs: Any, inner: Any) -> None:
    _eliminated(ours, theirs, inner)
    width, getter = theirs.n_features_in_, theirs.importance_getter
    ours.importances_ = own_importances(
        "SelectFromModel", getter, theirs.estimator_, width, theirs.norm_order
    )
    ours.threshold, ours._constant = float(theirs.threshold_), np.zeros(width, bool)
    ours.prefit = False


def _sequential(ours: Any, theirs: Any, inner: Any) -> None:
    ours.history_ = []


def _nystroem(ours: Any, theirs: Any, inner: Any) -> None:
    ours._settle_kernel(ours.components_)
    ours.components_ = ours.components_.astype(float)
    ours._root = ours.normalization_ = ours.normalization_.T.copy()


def _sketch(ours: Any, theirs: Any, inner: Any) -> None:
    ours._settings = (float(theirs.gamma), float(theirs.coef0), int(theirs.n_components))


_FILTERS = (
    "SelectKBest",
    "SelectPercentile",
    "SelectFpr",
    "SelectFdr",
    "SelectFwe",
    "GenericUnivariateSelect",
)
_OF_ENCODER = ("categories", "drop")
RULES = {
    "StandardScaler": Rule(_standard, ()),
    "MinMaxScaler": Rule(_range, ()),
    "SimpleImputer": Rule(_imputer, ("strategy", "fill_value")),
    **dict.fromkeys(("OneHotEncoder", "OrdinalEncoder"), Rule(_encoder, _OF_ENCODER)),
    **dict.fromkeys(
        ("CountVectorizer", "TfidfVectorizer"), Rule(_vectorizer, ("min_df", "max_df"))
    ),
    "ColumnTransformer": Rule(_columns, ()),
    **dict.fromkeys(_FILTERS, Rule(_filter)),
    "VarianceThreshold": Rule(),
    **dict.fromkeys(("RFE", "RFECV"), Rule(_eliminated)),
    "SelectFromModel": Rule(_from_model),
    "SequentialFeatureSelector": Rule(_sequential),
    **dict.fromkeys(
        ("RBFSampler", "SkewedChi2Sampler", "AdditiveChi2Sampler"), Rule(only_steers=())
    ),
    "PolynomialCountSketch": Rule(_sketch, ()),
    "Nystroem": Rule(_nystroem, ()),
}
