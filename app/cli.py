"""The `fitserve` command. The service is imported late, so that `--help` is quick."""

import json
import logging
import os
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

if TYPE_CHECKING:
    from app.settings import Settings

cli = typer.Typer(
    help="Fits, stores and serves classical machine-learning models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

DataDir = Annotated[
    Path | None, typer.Option(help="Where everything is kept.", show_default="fitserve-data")
]


@cli.command()
def serve(
    host: Annotated[str, typer.Option(help="Any address but loopback needs a key.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    data_dir: DataDir = None,
    workers: Annotated[int, typer.Option(min=1, help="How many API processes to run.")] = 1,
) -> None:
    """Serve the API, with a job worker built in."""
    settings = _configure(data_dir)
    import uvicorn

    from app.api.gate import is_loopback

    if not settings.admin_keys and not is_loopback(host):
        _fail(
            f"Serving on {host} needs a key. Make one with:\n"
            "  export FITSERVE_ADMIN_KEYS=$(openssl rand -hex 24)"
        )
    uvicorn.run(
        "app.main:create_app",
        factory=True,
        host=host,
        port=port,
        workers=workers,
        lifespan="on",
        ws="none",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=30,
        timeout_worker_healthcheck=120,  # parsing one large body holds the interpreter
    )


@cli.command()
def worker(data_dir: DataDir = None) -> None:
    """Run jobs without serving the API."""
    settings = _configure(data_dir).model_copy(update={"run_jobs": True})
    from app.api.services import Services

    own = Services(settings).worker
    assert own
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    own.start()
    try:
        own.wait()
        _fail("The worker has stopped.")
    except KeyboardInterrupt:
        own.stop()


@cli.command()
def openapi() -> None:
    """Print the OpenAPI document."""
    from app.api.openapi import document

    print(json.dumps(document(), indent=2))


def _configure(data_dir: Path | None) -> "Settings":
    """The settings. They go through the environment, which every further process reads too."""
    from pydantic import ValidationError

    from app.settings import Settings

    if data_dir is not None:
        os.environ["FITSERVE_DATA_DIR"] = str(data_dir)
    try:
        settings = Settings()
    except ValidationError as error:
        _fail("\n".join(f"FITSERVE_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors()))
    if not os.access(Path(__file__).parent, os.W_OK):  # compiled code is kept beside its source
        os.environ.setdefault("NUMBA_CACHE_DIR", str(settings.data_dir.resolve() / "compiled"))
    # Arrow's own allocator reserves a gibibyte up front, which a job's memory limit would count.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    sys.meta_path.insert(0, _WithoutPandas())
    logging.basicConfig(format="%(levelname)s: %(name)s: %(message)s")
    return settings


class _WithoutPandas:
    """Arrow imports pandas wherever it is installed, which costs 40 MB and is of no use here."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The service does not use pandas.", name=name)


def _fail(message: str) -> NoReturn:
    typer.echo(message, err=True)
    raise typer.Exit(2)
