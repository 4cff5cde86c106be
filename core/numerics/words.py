"""Finds the words of many documents at once: runs of two or more letters, digits or underscores."""

from collections.abc import Sequence

import numpy as np

from core.numerics.arrays import Array, Indices
from core.numerics.jit import compiled, variable

_ASCII = np.array([chr(point).isalnum() or chr(point) == "_" for point in range(128)])


def find_words(documents: Sequence[str]) -> tuple[list[str], Array, Indices]:
    """The distinct words; the place among them of each word in turn; and each document's count."""
    text = " ".join(documents) + " "
    points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    in_word = np.zeros(max(int(points.max()) + 1, _ASCII.size), bool)
    in_word[: _ASCII.size] = _ASCII
    for point in np.unique(points[points >= _ASCII.size]).tolist():
        in_word[point] = chr(point).isalnum()
    ends = np.cumsum(np.fromiter(map(len, documents), np.intp, len(documents)) + 1)
    most, counts = points.size // 3 + 1, np.empty(ends.size, np.intp)
    places, spans, size = np.empty(most, np.int32), np.empty((most, 2), np.intp), 2**14
    while (
        distinct := _scan(points, in_word, ends, np.zeros(size, np.int32), spans, places, counts)
    ) < 0:
        size *= 8
    return (
        list(map(text.__getitem__, map(slice, *spans[:distinct].T.tolist()))),
        places[: counts.sum()],
        counts,
    )


@compiled
def _scan(
    points: Array,
    in_word: Array,
    ends: Indices,
    table: Array,
    spans: Indices,
    places: Array,
    counts: Indices,
) -> int:
    """Return the number of distinct words, or -1 if they would fill half of the hash table."""
    distinct = found = p = 0
    for document in range(ends.size):
        before = found
        while p < ends[document]:
            start, hashed = p, 0
            while in_word[points[np.uintp(p)]]:
                hashed, p = (hashed + variable(points[np.uintp(p)])) * 0x1E3779B97F4A7C15, p + 1
            if p - start > 1:
                slot = (hashed >> 32) & (table.size - 1)
                while table[slot] and not _same(points, spans[table[slot] - 1], start, p):
                    slot = (slot + 1) & (table.size - 1)
                if not table[slot]:
                    spans[distinct, 0], spans[distinct, 1], distinct = start, p, distinct + 1
                    table[slot] = distinct
                    if 2 * distinct > table.size:
                        return -1
                places[found], found = table[slot] - 1, found + 1
            p += 1
        counts[document] = found - before
    return distinct


@compiled
def _same(points: Array, span: Indices, start: int, stop: int) -> bool:
    same = span[1] - span[0] == stop - start
    for k in range(stop - start if same else 0):
        same &= points[np.uintp(span[0] + k)] == points[np.uintp(start + k)]
    return bool(same)
