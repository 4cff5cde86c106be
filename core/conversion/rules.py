"""How one kind of estimator is converted."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Unconvertible(Exception):
    """Its message is the reason, as a clause."""


class Rule(NamedTuple):
    """Parameters and public attributes are copied by name, and `finish` does the rest."""

    finish: Callable[[Any, Any, Callable[[Any, str], Any]], None] = lambda ours, theirs, inner: None
    """It gets our model, scikit-learn's, and a function that converts a named part of that."""
    only_steers: tuple[str, ...] | None = None
    """The parameters that play no part once it is fitted; by default all of them."""
    becomes: str | None = None
    """Our class, if it has another name."""
    parameters: dict[str, Any] = {}  # noqa: RUF012
