"""The `fitserve` command. What is slow to import is imported late, so that `--help` is quick."""

import typer

from app.cli import modelling, operating, predicting, registry

cli = typer.Typer(
    help="Fits, stores and serves classical machine-learning models.",
    epilog="Exit status: 0 done, 1 refused or failed, 2 wrong usage, 3 no server, 130 interrupted.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _module in (modelling, predicting, registry, operating):
    cli.add_typer(_module.commands)
