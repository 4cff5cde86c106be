"""Prints the reference page, from the estimators' declarations."""

import inspect
from collections.abc import Iterator
from typing import Any

import core
from app.api.estimators import describe
from core.base.declaration import REQUIRED, descriptions, parameters


def page() -> str:
    """The whole page."""
    classes = core.ESTIMATORS | core.SPLITTERS
    head = [
        "# Estimator reference",
        "`make generated` writes this page from the code. A parameter marked * is for Python only.",
        " · ".join(f"[{name}](#{name.lower()})" for name in classes),
    ]
    return "\n\n".join([*head, *(part for own in classes.values() for part in _entry(own))]) + "\n"


def _entry(cls: Any) -> Iterator[str]:
    served = describe(cls.__name__) if cls.__name__ in core.ESTIMATORS else None
    yield f"## {cls.__name__}"
    yield inspect.getdoc(cls) or ""
    if served:
        yield f"Methods: {', '.join(f'`{method}`' for method in served.methods)}."
    rows = [
        (
            f"`{own.name}`" + r"\*" * bool(served and own.name not in served.params),
            "needed"
            if own.default is REQUIRED
            else f"`{getattr(own.default, '__name__', None) or repr(own.default)}`",
            own.constraint.wording,
            descriptions(cls).get(own.name, ""),
        )
        for own in parameters(cls)
    ]
    yield _table(("parameter", "default", "allows", "is"), rows)
    if served:
        yield _table(
            ("attribute", "is"), [(f"`{name}`", text) for name, text in served.attributes.items()]
        )


def _table(heads: tuple[str, ...], rows: list[Any]) -> str:
    lines = (heads, ["---"] * len(heads), *rows)
    return "\n".join(
        "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in line) + " |"
        for line in lines
    )


if __name__ == "__main__":
    print(page(), end="")
