"""The commands that run the service and look after its data."""

import json
import logging
import os
import secrets
import shutil
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.options import MISUSED, REFUSED, fail

if TYPE_CHECKING:
    from app.settings import Settings

commands = typer.Typer()

DataDir = Annotated[
    Path | None, typer.Option(help="Where everything is kept.", show_default="fitserve-data")
]


@commands.command()
def serve(
    host: Annotated[str, typer.Option(help="Any address but loopback needs a key.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    data_dir: DataDir = None,
    workers: Annotated[int, typer.Option(min=1, help="How many API processes to run.")] = 1,
    make_key: Annotated[
        bool,
        typer.Option(
            "--make-key", help="If no key is set, make one and keep it in the data folder."
        ),
    ] = False,
) -> None:
    """Serve the API, with a job worker built in."""
    settings = _configure(data_dir)
    if make_key and not settings.keys:
        settings = _with_own_key(settings)
    if workers > 1:  # the library that counts reads this when it is imported
        counts = settings.data_dir.resolve() / "metrics" / f"{socket.gethostname()}-{port}"
        shutil.rmtree(counts, ignore_errors=True)
        settings.make_data_dir()
        counts.mkdir(parents=True)
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(counts)
    import uvicorn

    from app.api.gate import is_loopback
    from app.services import open_database

    if not settings.keys and not is_loopback(host):
        fail(
            f"Serving on {host} needs a key. Make one with:\n"
            "  export FITSERVE_ADMIN_KEYS=$(openssl rand -hex 24)",
            MISUSED,
        )
    with _explaining():
        open_database(settings).engine.dispose()
    logging.getLogger(__name__).info("Starting on http://%s:%d", host, port)
    uvicorn.run(
        "app.main:create_app",
        factory=True,
        host=host,
        port=port,
        workers=workers,
        lifespan="on",
        http="app.api.connections:Connection",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=30,
        timeout_worker_healthcheck=120,  # parsing one large body holds the interpreter
    )


@commands.command()
def worker(data_dir: DataDir = None) -> None:
    """Run jobs without serving the API."""
    settings = _configure(data_dir).model_copy(update={"run_jobs": True})
    from app.services import Services

    with _explaining():
        (services := Services(settings)).store.check()
    own = services.worker
    assert own
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    own.start()
    try:
        own.wait()
        fail("The worker has stopped.", REFUSED)
    except KeyboardInterrupt:
        own.stop()


@commands.command()
def backup(file: Path, data_dir: DataDir = None) -> None:
    """Write everything that is stored to one file. The service may be running."""
    settings = _configure(data_dir)
    from app.backup import back_up

    with _explaining():
        if lost := back_up(settings, file):
            fail(
                f"Wrote {file} without these, which are damaged or missing: {', '.join(lost)}",
                REFUSED,
            )
    typer.echo(f"Wrote {file}.")


@commands.command()
def restore(file: Path, data_dir: DataDir = None) -> None:
    """Fill a new data folder, or an empty database and its store, from a backup that you trust."""
    settings = _configure(data_dir)
    from app.backup import restore

    with _explaining():
        restore(settings, file)
    typer.echo(f"Restored {file}.")


@commands.command()
def openapi() -> None:
    """Print the OpenAPI document."""
    from app.api.openapi import document

    print(json.dumps(document(), indent=2))


def _configure(data_dir: Path | None) -> "Settings":
    """The settings. They go through the environment, which every further process reads too."""
    from pydantic import ValidationError

    from app.process import prepare_process

    if data_dir is not None:
        os.environ["FITSERVE_DATA_DIR"] = str(data_dir)
    try:
        return prepare_process()
    except ValidationError as error:
        fail(
            "\n".join(f"FITSERVE_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors()),
            MISUSED,
        )


def _with_own_key(settings: "Settings") -> "Settings":
    from filelock import FileLock

    settings.make_data_dir()
    data_dir = settings.data_dir
    with FileLock(data_dir / "migration.lock"):
        (file := data_dir / "admin-key").touch(mode=0o600)
        if not file.read_text().strip():
            file.write_text(f"{secrets.token_hex(24)}\n")
    os.environ["FITSERVE_ADMIN_KEYS"] = file.read_text()
    logging.getLogger(__name__).warning(
        "No key is set, so the admin key is the one in %s", file.resolve()
    )
    return _configure(data_dir)


@contextmanager
def _explaining() -> Iterator[None]:
    from app.errors import ServiceError

    try:
        yield
    except (ServiceError, OSError) as error:
        fail(str(error), MISUSED)
