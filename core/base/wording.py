"""How messages name a user's cells and values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from core.numerics.arrays import Array


def position(row: int, column: str | int | None = None) -> str:
    """Where a cell is, in the words of every error message."""
    return f"row {row} (counting from 0)" + ("" if column is None else f", column {column!r}")


def shown(value: Any) -> str:
    """A user's value, short enough for a message."""
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def listed(values: Sequence[Any] | Array, most: int = 10) -> str:
    """The first few of a user's values."""
    rest = f" and {len(values) - most} more" if len(values) > most else ""
    return ", ".join(map(shown, values[:most])) + rest
