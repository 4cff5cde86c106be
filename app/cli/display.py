"""What the commands print: results on standard output, and everything else on standard error."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import typer

from app.cli.options import printable


def say(text: str) -> None:
    """Print a line of a result."""
    typer.echo(printable(text))


def warn(notes: Iterable[str] | None) -> None:
    """Print each warning."""
    for note in notes or ():
        typer.echo(printable(f"Warning: {note}"), err=True)


def as_json(document: Any) -> None:
    """Print a result for a program to read."""
    typer.echo(json.dumps(document, indent=2))


@contextmanager
def progress(title: str, total: float) -> Iterator[Callable[[float], None]]:
    """A function that moves a bar, which shows only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total or None)
        yield lambda done: bar.update(task, completed=done)


def table(heads: Sequence[Any], rows: Iterable[Sequence[Any]]) -> None:
    """Print a table, with numbers to the right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows, grid = list(rows), Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for j, head in enumerate(heads):
        numbers = all(type(row[j]) in (int, float, type(None)) for row in rows)
        grid.add_column(Text(_cell(head)), justify="right" if numbers else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(Text(_cell(value)) for value in row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(grid, "")


def evaluation(report: Any) -> None:
    """Print the scores of a cross-validation, and its confusion matrix if that is small."""
    scores = report["scores"].items()
    table(
        ["score", "mean", "std", "folds"],
        ([name, own["mean"], own["std"], len(own["folds"])] for name, own in scores),
    )
    if 0 < len(labels := report["labels"] or ()) <= 12:
        rows = zip(labels, report["confusion_matrix"], strict=True)
        table(["true \\ predicted", *labels], ([_cell(label), *counts] for label, counts in rows))


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if value % 1 == 0 and abs(value) < 1e15 else f"{value:.4g}"
    return "" if value is None else printable(str(value))
