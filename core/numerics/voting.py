"""Turns one-against-one machines into a multi-class answer.

Pairs run (0, 1), (0, 2) … (1, 2) …, and a positive score favours the first class of its pair.
"""

import numpy as np

from core.numerics.arrays import Floats, Indices, NonFiniteError
from core.numerics.jit import compiled


def pair_scores(sums: Floats, intercepts: Floats) -> Floats:
    """Scores from `sums[i, c, r]`: what class `c`'s vectors give against its `r`th rival."""
    scores = np.empty((len(sums), intercepts.size))
    if not _combine(sums, intercepts, scores):
        raise NonFiniteError
    return scores


def vote(scores: Floats, classes: int) -> Indices:
    """The class with the most wins; of several, the first."""
    winners = np.empty(len(scores), np.intp)
    _vote(scores, np.empty(classes, np.intp), winners)
    return winners


def graded_votes(scores: Floats, classes: int) -> Floats:
    """Each class's wins, plus less than a third of a vote for its summed margins."""
    graded = np.zeros((len(scores), classes))
    _grade(scores, np.empty(classes), graded)
    return graded


@compiled
def _combine(sums: Floats, intercepts: Floats, scores: Floats) -> bool:
    finite = True
    for row in range(sums.shape[0]):
        pair = 0
        for a in range(sums.shape[1]):
            for b in range(a + 1, sums.shape[1]):
                scores[row, pair] = sums[row, a, b - 1] + sums[row, b, a] + intercepts[pair]
                finite &= np.isfinite(scores[row, pair])
                pair += 1
    return finite


@compiled
def _vote(scores: Floats, wins: Indices, winners: Indices) -> None:
    for row in range(scores.shape[0]):
        pair = best = 0
        for a in range(wins.size):
            wins[a] = 0
        for a in range(wins.size):
            for b in range(a + 1, wins.size):
                wins[a if scores[row, pair] > 0 else b] += 1
                pair += 1
            best = a if wins[a] > wins[best] else best
        winners[row] = best


@compiled
def _grade(scores: Floats, margins: Floats, graded: Floats) -> None:
    for row in range(scores.shape[0]):
        pair = 0
        for a in range(margins.size):
            margins[a] = 0.0
        for a in range(margins.size):
            for b in range(a + 1, margins.size):
                graded[row, a if scores[row, pair] >= 0 else b] += 1
                margins[a] += scores[row, pair]
                margins[b] -= scores[row, pair]
                pair += 1
            graded[row, a] += margins[a] / (3 * (abs(margins[a]) + 1))
