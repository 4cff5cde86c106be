"""The options that several commands share, and how a command gives up."""

from pathlib import Path
from typing import Annotated, NoReturn

import typer

REFUSED, MISUSED, UNREACHABLE, INTERRUPTED = 1, 2, 3, 130
LOCAL = "http://127.0.0.1:8000"

Url = Annotated[str, typer.Option(envvar="FITSERVE_URL", help="The server.")]
Key = Annotated[str | None, typer.Option(envvar="FITSERVE_KEY", help="Its key, if it has any.")]
Ref = Annotated[str, typer.Argument(help="name for its newest version, name@3 or name@alias.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the reply as JSON.")]
DataFile = Annotated[
    Path,
    typer.Argument(
        exists=True, dir_okay=False, help="A table, in any format that the server reads."
    ),
]
Reading = Annotated[
    list[str] | None,
    typer.Option(
        "--read", metavar="NAME=VALUE", help="Overrides how the file is read, as separator=';'."
    ),
]


def pairs(items: list[str] | None) -> list[tuple[str, str]]:
    """The names and values of a repeated option."""
    if wrong := [item for item in items or () if "=" not in item]:
        fail(f"{wrong[0]!r} should be NAME=VALUE.", MISUSED)
    return [(name, value) for name, _, value in (item.partition("=") for item in items or ())]


def fail(message: str, status: int) -> NoReturn:
    """End the command with a message."""
    typer.echo(printable(message), err=True)
    raise typer.Exit(status)


def printable(text: str) -> str:
    """Text that cannot drive a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
