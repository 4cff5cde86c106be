"""Trees as flat arrays, and the sums of the leaves that rows reach."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from core.numerics.arrays import Array, Floats, Matrix
from core.numerics.jit import compiled
from core.numerics.threads import map_ranges

QUESTION, CHILD = range(2)
"""A node's links: twice its column, plus 1 if a gap goes left; and its left child, which the right
one follows. A leaf sends everything left, to itself."""

_TOGETHER = 8  # rows that walk in step, so that the CPU overlaps their reads


class Trees(NamedTuple):
    """A row goes right if its value is above a node's cut."""

    roots: Array
    links: Array
    cuts: Floats
    spans: Array
    """A leaf adds `values[k]` to `slots[k]`, for `k` from its span's start to the next node's."""
    slots: Array
    values: Floats

    @classmethod
    def joined(cls, trees: Sequence["Trees"]) -> "Trees":
        """Single trees as one set."""
        _, links, cuts, _, slots, values = (
            np.concatenate(part) for part in zip(*trees, strict=True)
        )
        sizes = [tree.cuts.size for tree in trees]
        roots = (np.cumsum(sizes) - sizes).astype(np.int32)
        links[:, CHILD] += np.repeat(roots, sizes)
        counts = np.concatenate([[0], *(np.diff(tree.spans) for tree in trees)])
        return cls(roots, links, cuts, np.cumsum(counts, dtype=np.int32), slots, values)

    def is_sound(self, columns: int, slots: int) -> bool:
        """Whether every walk stays inside the arrays, and ends at a leaf."""
        nodes = np.arange(self.cuts.size)
        questions, children = self.links.T
        is_leaf = (children == nodes) & (self.cuts == np.inf) & (questions & 1 == 1)
        return bool(
            self.links.dtype == np.int32
            and (is_leaf | ((children > nodes) & (children < nodes.size - 1))).all()
            and ((questions >= 0) & (questions >> 1 < columns)).all()
            and self.spans.size == nodes.size + 1
            and self.spans.max() <= self.slots.size
            and self.slots.max() < slots
        )

    def sums(self, X: Matrix, slots: int) -> Floats:
        """For each row, the sum of its leaves."""
        out = np.zeros((X.shape[0], slots))

        def part(start: int, stop: int) -> None:
            nodes = np.empty(_TOGETHER, np.uintp)
            if isinstance(X, np.ndarray):
                rows = np.ascontiguousarray(X[start:stop], np.float64)
                _walk_rows(self, rows, nodes, out[start:stop])
            else:
                row, own = np.zeros(X.shape[1]), out[start:stop]
                _walk_entries(self, X.indptr[start:], X.indices, X.data, row, nodes, own)

        longest = max(2**18 // X.shape[1], 64) if isinstance(X, np.ndarray) else None
        map_ranges(part, len(out), 40.0 * len(out) * self.roots.size, longest=longest, most=8)
        return out


@compiled
def _next(trees: Trees, node: np.uintp, row: Floats) -> np.uintp:
    question = trees.links[node, QUESTION]
    value = row[np.uintp(question >> 1)]
    right = (value > trees.cuts[node]) | (np.isnan(value) & (question & 1 == 0))
    return np.uintp(trees.links[node, CHILD] + right)


@compiled
def _add_leaf(trees: Trees, node: np.uintp, out: Floats) -> None:
    for k in range(trees.spans[node], trees.spans[np.intp(node) + 1]):
        out[trees.slots[k]] += trees.values[k]


@compiled
def _walk_rows(trees: Trees, X: Floats, nodes: Array, out: Floats) -> None:
    for root in trees.roots:
        for top in range(0, len(X), _TOGETHER):
            height, moving = min(_TOGETHER, len(X) - top), True
            for r in range(height):
                nodes[r] = root
            while moving:
                moving = False
                for r in range(height):
                    node = _next(trees, nodes[r], X[top + r])
                    moving, nodes[r] = moving | (node != nodes[r]), node
            for r in range(height):
                _add_leaf(trees, nodes[r], out[top + r])


@compiled
def _walk_entries(
    trees: Trees, indptr: Array, indices: Array, data: Array, row: Floats, nodes: Array, out: Floats
) -> None:
    for i in range(len(out)):
        for p in range(indptr[i], indptr[i + 1]):
            row[indices[p]] = data[p]
        # Such trees are deep and uneven, so a lane that reaches a leaf takes up the next tree.
        begun, walking = 0, 0
        while walking or begun < trees.roots.size:
            while walking < _TOGETHER and begun < trees.roots.size:
                nodes[walking], walking, begun = trees.roots[begun], walking + 1, begun + 1
            for r in range(walking - 1, -1, -1):
                node = _next(trees, nodes[r], row)
                if node == nodes[r]:
                    _add_leaf(trees, node, out[i])
                    walking -= 1
                    node = nodes[walking]
                nodes[r] = node
        for p in range(indptr[i], indptr[i + 1]):
            row[indices[p]] = 0.0
