"""Warnings from a prediction, which a server must keep apart for each request and thread."""

import warnings
from contextvars import ContextVar

_collected: ContextVar[list[str] | None] = ContextVar("notices", default=None)


def notify(message: str) -> None:
    """Warn the caller of a prediction."""
    if (collected := _collected.get()) is None:
        warnings.warn(message, stacklevel=6)
    elif message not in collected:
        collected.append(message)


class collect_notices:
    """Inside the block, such warnings go to a list instead."""

    def __enter__(self) -> list[str]:
        messages: list[str] = []
        self._token = _collected.set(messages)
        return messages

    def __exit__(self, *_: object) -> None:
        _collected.reset(self._token)
