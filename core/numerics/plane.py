"""How far each point in a plane is from its k-th nearest, by the larger of the two differences.

The k-d tree is a heap: node `i` has the children `2 i` and `2 i + 1`. It is built from the points'
order along each axis, so nothing is sorted again.
"""

import numpy as np

from core.numerics.arrays import Floats, Indices
from core.numerics.jit import compiled, variable

_LEAF = 14


def plane_buffers(points: int, neighbours: int) -> tuple[Indices, Indices, Floats, Floats, Floats]:
    """What `distances_in_plane` works in."""
    nodes = 2 << ((points - 1) // _LEAF).bit_length()
    lists, spans = np.empty((4, points + 64), np.intp), np.empty((nodes, 2), np.intp)
    return lists, spans, np.empty((nodes, 4)), np.empty((2, points)), np.empty(neighbours)


@compiled
def distances_in_plane(
    x: Floats,
    y: Floats,
    by_x: Indices,
    by_y: Indices,
    buffers: tuple[Indices, Indices, Floats, Floats, Floats],
    out: Floats,
) -> None:
    """Set `out` to the distance of each point."""
    lists, spans, boxes, points, nearest = buffers
    for i in range(x.size):
        lists[0, i], lists[1, i] = by_x[i], by_y[i]
    _build(x, y, lists, spans, boxes)
    for p in range(x.size):
        points[0, p], points[1, p] = x[lists[0, p]], y[lists[0, p]]
    leaves, stack = len(spans) // 2, lists[2]
    for leaf in range(leaves, 2 * leaves):
        for p in range(spans[leaf, 0], spans[leaf, 1]):
            for k in range(nearest.size):
                nearest[k] = np.inf
            a, b, node = points[0, p], points[1, p], leaf
            reach = _scan(points, p, spans[leaf, 0], spans[leaf, 1], nearest)
            while node > 1 and _room(boxes[node], a, b) < reach:
                stack[0], depth, node = node ^ 1, variable(1), node >> 1
                while depth:
                    depth -= 1
                    other = stack[depth]
                    if -_room(boxes[other], a, b) >= reach:
                        continue
                    if other >= leaves:
                        reach = _scan(points, p, spans[other, 0], spans[other, 1], nearest)
                    else:
                        near = _room(boxes[2 * other + 1], a, b) > _room(boxes[2 * other], a, b)
                        stack[depth], stack[depth + 1] = 2 * other + 1 - near, 2 * other + near
                        depth += 2
            out[lists[0, p]] = reach


@compiled
def _room(box: Floats, a: float, b: float) -> float:
    """How far a point is inside a box; outside it, minus the distance."""
    return float(min(min(a - box[0], box[1] - a), min(b - box[2], box[3] - b)))


@compiled
def _scan(points: Floats, p: int, start: int, stop: int, nearest: Floats) -> float:
    """Merge the distances from point `p` into the sorted `nearest`, and return the last."""
    a, b, reach = points[0, p], points[1, p], nearest[nearest.size - 1]
    for q in range(np.uintp(start), np.uintp(stop)):
        distance = max(abs(points[0, q] - a), abs(points[1, q] - b))
        if distance < reach and q != np.uintp(p):
            for k in range(nearest.size):
                reach, distance = min(nearest[k], distance), max(nearest[k], distance)
                nearest[k] = reach
    return float(reach)


@compiled
def _build(x: Floats, y: Floats, lists: Indices, spans: Indices, boxes: Floats) -> None:
    spare, upper = lists[2], lists[3]
    spans[1, 0], spans[1, 1] = 0, x.size
    for node in range(1, len(spans)):
        start, stop, box = spans[node, 0], spans[node, 1], boxes[node]
        box[0], box[1] = x[lists[0, start]], x[lists[0, stop - 1]]
        box[2], box[3] = y[lists[1, start]], y[lists[1, stop - 1]]
        if 2 * node < len(spans):
            axis, middle = int(box[3] - box[2] > box[1] - box[0]), (start + stop) // 2
            cut, other, low, high = lists[axis], lists[1 - axis], start, middle
            for p in range(start, stop):
                upper[np.uintp(cut[p])], spare[p] = p >= middle, other[p]
            for p in range(start, stop):
                side = upper[np.uintp(spare[p])]
                other[np.uintp(high if side else low)] = spare[p]
                low, high = low + 1 - side, high + side
            spans[2 * node, 0], spans[2 * node, 1] = start, middle
            spans[2 * node + 1, 0], spans[2 * node + 1, 1] = middle, stop
