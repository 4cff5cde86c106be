"""The vectorisers."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import compress, count, pairwise, repeat
from typing import Annotated, Any, Literal, Self

import numpy as np
import scipy.sparse as sp
from annotated_types import Ge, Le

from core.base.declaration import LOCAL, Fraction, derived, estimator, fitted
from core.base.errors import InputError, ParameterError
from core.base.forms import OneOf, Sizes
from core.base.inputs import Accepts
from core.base.table import Column, columns_of
from core.base.targets import Weights
from core.base.wording import shown
from core.numerics.arrays import Array, Floats, Indices, Matrix, Sparse
from core.numerics.words import find_words
from core.roles.transformers import NumberType, Transformer
from core.text import terms

Documents = Annotated[int, Ge(1)] | Fraction
RunLength = Annotated[int, Ge(1), Le(100)]
Corpus = tuple[list[str], Indices | None]
"""The distinct documents, and which of them each row has unless that is in order."""

_DOCUMENTS = Accepts(table=True, vector=True, missing=True)
_FEW = 20  # documents, below which a call costs more than a pattern does


@estimator
class CountVectorizer(Transformer):
    """Counts the words of each document, or their runs. A missing document has none."""

    strip_accents: Literal["ascii", "unicode"] | Callable[..., str] | None = None
    """Whether to take accents off letters. "ascii" drops every other character too."""
    lowercase: bool = True
    """Whether to put the text into lower case."""
    preprocessor: Annotated[Callable[..., str] | None, LOCAL] = None
    """A function that replaces those two steps."""
    tokenizer: Annotated[Callable[..., Any] | None, LOCAL] = None
    """A function that cuts a document into words."""
    stop_words: Literal["english"] | Sequence[str] | None = None
    """The words to leave out."""
    token_pattern: Annotated[str | None, LOCAL] = terms.WORD
    """What a word is: by default two or more letters or digits."""
    ngram_range: tuple[RunLength, RunLength] = (1, 1)
    """The shortest and the longest run that is a term."""
    analyzer: Literal["word", "char", "char_wb"] | Callable[..., Any] = "word"
    """Whether runs are of words, of characters, or of characters within a word."""
    max_df: Documents = 1.0
    """A term in more documents than this, a count or a share, is left out."""
    min_df: Documents = 1
    """So is one in fewer than this."""
    max_features: Annotated[int, Ge(1)] | None = None
    """How many of the most frequent terms to keep: of equals, the first in order."""
    vocabulary: Sequence[str] | Mapping[str, int] | None = None
    """The terms to count, instead of those that are found."""
    binary: bool = False
    """Whether a term counts once however often a document has it."""
    dtype: NumberType = np.int64
    """The type of the output."""

    vocabulary_: dict[str, int] = fitted(Mapping[str, int])
    """The column of each term."""
    fixed_vocabulary_: bool = fitted()
    """Whether that was given."""

    sparse_output_ = True
    _checks_values = True
    _effort = 1.0

    @property
    def accepts(self) -> Accepts:
        return _DOCUMENTS

    def check_params(self) -> None:
        super().check_params()
        name, given = type(self).__name__, self.vocabulary
        if self.ngram_range[0] > self.ngram_range[1]:
            raise ParameterError(f"{name}: ngram_range must not fall; got {self.ngram_range}.")
        if given is not None and (
            not len(given) or set(_placed(given).values()) != set(range(len(given)))
        ):
            raise ParameterError(
                f"{name}: vocabulary must give each of its terms a column of its own."
            )
        by_pattern = self.analyzer == "word" and not self.tokenizer
        if by_pattern and not _has_one_group_at_most(self.token_pattern):
            raise ParameterError(f"{name}: token_pattern must be a pattern with at most one group.")

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the terms. X holds a document for each row."""
        self.fit_transform(X, y, sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Learn the terms, and count them in the same pass."""
        found: list[Sparse] = []

        def learn(X: Matrix, y: Any, weights: Weights) -> None:
            found.append(self._finish(self._learn_terms(X, weights)))

        self._learn(learn, X, y, sample_weight, self._read_target)
        return self._contain(found[0], X)

    def transform(self, X: Any) -> Any:
        """A row of counts for each document."""
        if type(X) is not list or not 0 < len(X) < _FEW or set(map(type, X)) != {str}:
            return super().transform(X)
        self._require_fitted()  # reading a few as a table would take longer than counting them
        return self._contain(self._finish(self._count_known((X, None))), X)

    def inverse_transform(self, X: Any) -> list[Array]:
        """The terms that each row holds."""
        names, matrix = self.get_feature_names_out(), self._read_output(X)
        held = sp.csr_array(matrix != 0)
        found = names[held.indices]
        return [found[start:stop] for start, stop in pairwise(held.indptr.tolist())]

    def build_analyzer(self) -> terms.Analyzer:
        """The function from a document to its terms."""
        if callable(self.analyzer):
            return self.analyzer
        clean, sizes = self._cleaner(), tuple(self.ngram_range)
        if self.analyzer != "word":
            runs = terms.character_runs if self.analyzer == "char" else terms.runs_within_words
            return lambda document: runs(clean(document), *sizes)
        cut = self.tokenizer or terms.pattern_finder(str(self.token_pattern))
        stop = self._stop_words()
        return lambda document: terms.word_runs(
            [w for w in cut(clean(document)) if w not in stop], *sizes
        )

    def _require_fitted(self) -> None:
        if (
            self.vocabulary is not None
            and "vocabulary_" not in vars(self)
            and not getattr(self, "use_idf", False)
        ):
            self.fit([""])
        super()._require_fitted()

    def _check_columns(self, X: Matrix, names: Any, width: int | None = None) -> None:
        """One column is the documents, whatever its name."""

    def _cleaner(self) -> Callable[[str], str]:
        lower, strip = str.lower if self.lowercase else str, self.strip_accents
        if self.preprocessor or not strip:
            return self.preprocessor or lower
        bare = strip if callable(strip) else partial(terms.without_accents, strip)
        return lambda document: bare(lower(document))

    def _stop_words(self) -> frozenset[str]:
        given = self.stop_words
        return (
            terms.ENGLISH if isinstance(given, str) else frozenset(() if given is None else given)
        )

    @derived
    def _analyze(self) -> terms.Analyzer:
        return self.build_analyzer()

    def _find(self, documents: Sequence[str]) -> tuple[list[str], Any, Indices]:
        own = (self.analyzer, self.token_pattern, tuple(self.ngram_range), self.tokenizer)
        if own != ("word", terms.WORD, (1, 1), None) or len(documents) < _FEW:
            return terms.find_each(self._analyze, documents)
        words, places, counts = find_words(list(map(self._cleaner(), documents)))
        if not (stop := self._stop_words()).isdisjoint(words):
            wanted = np.array([word not in stop for word in words])
            counts = np.bincount(
                np.arange(counts.size).repeat(counts)[wanted[places]], None, counts.size
            )
            words = list(compress(words, wanted))
            places = (np.cumsum(wanted) - 1)[places[wanted[places]]]
        return words, places, counts

    def _count(self, corpus: Corpus, places_of: Any, width: Callable[[], int]) -> Sparse:
        documents, rows = corpus
        counts = terms.count_terms(documents, self._find, places_of, width)
        counts = counts if rows is None else counts[rows]
        if self.binary:
            counts.data[:] = 1
        return counts

    def _count_known(self, corpus: Corpus) -> Sparse:
        known = self.vocabulary_
        return self._count(corpus, lambda found: map(known.get, found, repeat(-1)), known.__len__)

    def _learn_terms(self, X: Matrix, weights: Weights) -> Sparse:
        corpus = _corpus(X, type(self).__name__)
        self.fixed_vocabulary_ = self.vocabulary is not None
        if self.vocabulary is not None:
            self.vocabulary_ = _placed(self.vocabulary)
            return self._count_known(corpus)
        seen: dict[str, int] = defaultdict(count().__next__)
        counts = self._count(corpus, partial(map, seen.__getitem__), seen.__len__)
        names = sorted(seen)
        places = np.fromiter(map(seen.__getitem__, names), np.intp, len(names))
        kept = self._frequent(counts, places, weights)
        self.vocabulary_ = {names[place]: column for column, place in enumerate(kept.tolist())}
        counts = counts[:, places[kept]]
        counts.sort_indices()
        return counts

    def _frequent(self, counts: Sparse, places: Indices, weights: Weights) -> Indices:
        own = np.ones(counts.shape[0]) if weights is None else weights
        holders = document_frequencies(counts, weights)[places]
        if not holders.any():
            raise InputError("The documents hold no term: an empty vocabulary. Are all stop words?")
        least, most = (
            bound if isinstance(bound, int | np.integer) else bound * own.sum()
            for bound in (self.min_df, self.max_df)
        )
        least = 0 if self.min_df == 1 and isinstance(least, int) else least  # any weight will do
        kept = np.flatnonzero((holders > 0) & (holders >= least) & (holders <= most * (1 + 1e-12)))
        if not kept.size:
            raise InputError("No term is in between min_df and max_df of the documents.")
        if self.max_features and kept.size > self.max_features:
            totals = (own @ counts)[places[kept]]
            kept = np.sort(kept[np.argsort(-totals, kind="stable")[: self.max_features]])
        return kept

    def _finish(self, counts: Sparse) -> Sparse:
        counts.data = counts.data.astype(self.dtype, copy=False)
        return counts

    def _transform(self, X: Matrix) -> Matrix:
        return self._finish(self._count_known(_corpus(X, type(self).__name__)))

    def _names_out(self, names: Array) -> Array:
        return np.array(sorted(self.vocabulary_, key=self.vocabulary_.__getitem__), object)

    def _is_sound(self, sizes: Sizes) -> bool:
        count = sizes.get("terms", len(self.vocabulary_))
        return sorted(self.vocabulary_.values()) == list(range(count))


@estimator
class TfidfVectorizer(CountVectorizer):
    """Weighs each word's count by how rare it is, and scales each document to unit length."""

    dtype: NumberType = np.float64
    norm: Literal["l1", "l2"] | None = "l2"
    """The length that is made 1."""
    use_idf: bool = True
    """Whether to weigh by rarity."""
    smooth_idf: bool = True
    """Whether to add one document that holds every term."""
    sublinear_tf: bool = False
    """Whether a count becomes 1 plus its logarithm."""

    idf_: Floats = fitted(OneOf(None, "terms"))
    """With `use_idf`, each term's weight: 1 less the log of the share of documents with it."""

    def _learn_terms(self, X: Matrix, weights: Weights) -> Sparse:
        counts, more = super()._learn_terms(X, weights), float(self.smooth_idf)
        vars(self).pop("idf_", None)
        if self.use_idf:
            total = more + (counts.shape[0] if weights is None else weights.sum())
            holders = document_frequencies(counts, weights) + more
            self.idf_ = 1 + np.log(total / np.where(holders > 0, holders, 1))
        return counts

    def _finish(self, counts: Sparse) -> Sparse:
        values = 1 + np.log(counts.data) if self.sublinear_tf else counts.data
        values = values * self.idf_[counts.indices] if self.use_idf else values
        if self.norm:
            rows = np.arange(counts.shape[0]).repeat(np.diff(counts.indptr))
            power = int(self.norm[1])
            values = values / (np.bincount(rows, values**power) ** (1 / power))[rows]
        counts.data = values.astype(np.result_type(self.dtype, np.float32), copy=False)
        return counts


def document_frequencies(counts: Sparse, weights: Weights) -> Floats:
    """The weight of the documents that hold each term."""
    each = None if weights is None else weights.repeat(np.diff(counts.indptr))
    return np.bincount(counts.indices, each, counts.shape[1]).astype(float)


def _has_one_group_at_most(pattern: str | None) -> bool:
    try:
        return pattern is not None and re.compile(pattern).groups <= 1
    except re.error:
        return False


def _placed(vocabulary: Any) -> dict[str, int]:
    return dict(vocabulary) if isinstance(vocabulary, Mapping) else dict(zip(vocabulary, count()))


def _corpus(X: Matrix, owner: str) -> Corpus:
    if X.shape[1] != 1:
        raise InputError(
            f"{owner} takes one column of documents, but X has {X.shape[1]}. Choose the column, or "
            "put it in a ColumnTransformer."
        )
    column: Column = columns_of(X)[0]
    if column.kind != "text" and not column.gaps.all():
        raise InputError(
            f"{owner} takes text, but X holds {shown(column.values[column.gaps.argmin()])}."
        )
    codes = np.where(column.gaps, -1, column.values if column.kind == "text" else 0)
    texts = (*column.categories, "")
    if codes.size < 100:
        return [texts[code] for code in codes.tolist()], None
    held, rows = np.unique(codes, return_inverse=True)
    return [texts[code] for code in held.tolist()], rows
