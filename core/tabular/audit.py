"""Finds the columns that would make a validation look better than the model is."""

from collections.abc import Sequence

import numpy as np

from core.base.rows import take_rows
from core.base.table import Column
from core.base.wording import shown
from core.numerics.arrays import Array, Floats

_LEAST_ROWS, _MOST_ROWS = 20, 20_000


def looks_like_an_id(column: Column) -> bool:
    """Whether no value repeats, in integers that count up or in single words."""
    values = column.values
    if column.missing is not None or values.size < _LEAST_ROWS:
        return False
    if column.kind == "text":
        return len(column.categories) == values.size and not any(
            " " in text for text in column.categories[:100]
        )
    if column.kind not in ("integer", "number") or (values[:100] % 1).any():
        return False
    ordered = np.sort(values)
    if (ordered[1:] == ordered[:-1]).any():
        return False
    return bool(
        float(ordered[-1]) - float(ordered[0]) < 3 * values.size or (ordered == values).all()
    )


def gives_away(column: Column, y: Array, classes: int) -> bool:
    """Whether rows that are next to each other in the column nearly always agree in y, which holds
    numbers or, if there are classes, their codes. The rows are in a random order."""
    keys = np.where(
        column.gaps,
        np.inf,
        column.values.view(np.int64) if column.kind == "datetime" else column.values,
    )
    order = np.argsort(keys, kind="stable")
    keys, y = keys[order], y[order]
    steps: Floats = (y[1:] != y[:-1]) * 1.0 if classes else (y[1:] - y[:-1]) ** 2
    chance = 1 - np.square(np.bincount(y) / y.size).sum() if classes else 2 * y.var()
    tied, level = keys[1:] == keys[:-1], 0.05 if classes else 0.01
    if 2 * tied.sum() > y.size:
        return bool(
            steps[tied].mean() < level * chance
            and chance * tied.sum() > 8 * steps.max(initial=0) / (1 if classes else 20)
        )
    # Along a column that parts the classes perfectly, the label still changes between them.
    enough = not classes or chance * y.size > 8 * classes
    changes = steps.sum() - max(classes - 1, 0)
    return bool(column.kind != "text" and enough and changes < level * chance * y.size)


def suspicions(
    columns: Sequence[Column], names: Sequence[str], y: Array | None, classes: int
) -> list[str]:
    """A warning for each such column. A class's code is -1 in a row without a label."""
    rows = np.arange(0) if y is None else np.flatnonzero(y >= 0) if classes else np.arange(len(y))
    rows, found = np.random.default_rng(0).permutation(rows)[:_MOST_ROWS], []
    for name, column in zip(names, columns, strict=True):
        if looks_like_an_id(column):
            found.append(
                f"Column {shown(name)} looks like a row id. If it is one, leave it out of the "
                "features."
            )
        if y is not None and rows.size >= _LEAST_ROWS and len(columns) > 1:
            with np.errstate(over="ignore", invalid="ignore"):
                leaks = gives_away(take_rows(column, rows), y[rows], classes)
            found += [
                f"Column {shown(name)} alone gives the target away, which may be a leak. Leave it "
                "out unless it will be known when you predict."
            ] * leaks
    return found
