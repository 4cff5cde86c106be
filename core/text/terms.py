"""Cuts documents into terms, and counts them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from core.numerics.arrays import Indices, Sparse
from core.numerics.tallies import counted, sorted_cells

Analyzer: TypeAlias = Callable[[str], list[str]]
Finder: TypeAlias = Callable[[Sequence[str]], tuple[list[str], Any, Indices]]

WORD = r"(?u)\b\w\w+\b"

_WORDS, _SPACES = re.compile(r"\w\w+"), re.compile(r"\s\s+")
_BLOCK = 10_000  # documents whose terms are held as strings at one time

_FUNCTION_WORDS = """
a an the this that these those some any each every either neither no all both few many much more
most other another such own same
i me my mine myself we us our ours ourselves you your yours yourself
yourselves he him his himself she her hers herself it its itself they them their theirs themselves
who whom whose which what whoever whatever someone something anyone anything everyone everything
nobody nothing am is are was were be been being have has had having do does did doing can could may
might must shall should will would about above across after against along among around at before
behind below beside between beyond by down during for from in into of off on onto out over per
through to toward towards under until up upon via with within without and but or nor so yet because
although though if unless whether while whereas since as than when where why how here there then now
not only also too very just again already ever never often always still even however thus therefore
"""
ENGLISH = frozenset(_FUNCTION_WORDS.split())
"""Articles, pronouns, auxiliaries, prepositions, conjunctions and the commonest adverbs."""


def without_accents(kind: str, document: str) -> str:
    """With "ascii", whatever has no such letter is dropped too."""
    if document.isascii():
        return document
    apart = unicodedata.normalize("NFKD", document)
    if kind == "ascii":
        return apart.encode("ascii", "ignore").decode()
    return "".join(char for char in apart if not unicodedata.combining(char))


def word_runs(words: list[str], shortest: int, longest: int) -> list[str]:
    """Every run of that many words."""
    if longest == 1:
        return words
    sizes = range(shortest, min(longest, len(words)) + 1)
    return [" ".join(words[at : at + n]) for n in sizes for at in range(len(words) - n + 1)]


def character_runs(document: str, shortest: int, longest: int) -> list[str]:
    """Every run of that many characters, where several spaces count as one."""
    text = _SPACES.sub(" ", document)
    sizes = range(shortest, min(longest, len(text)) + 1)
    return [text[at : at + n] for n in sizes for at in range(len(text) - n + 1)]


def runs_within_words(document: str, shortest: int, longest: int) -> list[str]:
    """Those of each word with a space on either side. One that is too short counts as it is."""
    padded = (f" {word} " for word in document.split())
    return [run for word in padded for run in character_runs(word, shortest, longest) or [word]]


def find_each(analyze: Analyzer, documents: Sequence[str]) -> tuple[list[str], Any, Indices]:
    """As `find_words`, for any kind of term; but they are all listed."""
    terms = list(map(analyze, documents))
    return list(chain.from_iterable(terms)), None, np.array(list(map(len, terms)), np.intp)


def count_terms(
    documents: Sequence[str],
    find: Finder,
    places_of: Callable[[Iterable[str]], Iterator[int]],
    width: Callable[[], int],
) -> Sparse:
    """A row of counts for each document. A term whose place is -1 is left out."""
    parts = []
    for start in range(0, len(documents), _BLOCK):
        found, order, lengths = find(documents[start : start + _BLOCK])
        places = np.fromiter(places_of(found), np.int32, len(found))
        parts.append(sorted_cells(start, lengths, places if order is None else places[order]))
    cells = parts[0] if len(parts) == 1 else np.concatenate(parts)
    return counted(cells, (len(documents), width()))


def pattern_finder(pattern: str) -> Analyzer:
    """What finds the matches of a pattern, or of its one group."""
    return partial(re.Pattern.findall, _WORDS if pattern == WORD else re.compile(pattern))
