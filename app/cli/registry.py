"""The commands for what a server holds: models, aliases, archives and jobs."""

import warnings
import zipfile
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Annotated, Any

import typer

from app.cli import display
from app.cli.options import LOCAL, MISUSED, REFUSED, AsJson, Key, Ref, Url, fail

commands = typer.Typer()


@commands.command()
def models(
    name: Annotated[str | None, typer.Argument(help="A model, to list its versions.")] = None,
    as_json: AsJson = False,
    url: Url = LOCAL,
    key: Key = None,
) -> None:
    """List the models, or one model's versions."""
    from app.cli.client import connect, model_path

    with connect(url, key) as client:
        items = client.every(model_path(name, "versions") if name else "/v1/models")
    if as_json:
        return display.as_json({"items": items})
    return display.table(
        ["model", "version", "aliases", "estimator", "rows", "validated", "made (UTC)"],
        (
            [
                own["model"],
                own["version"],
                ", ".join(own["aliases"]),
                own["estimator"]["type"],
                own["rows"],
                _scores(own),
                _moment(own),
            ]
            for own in items
        ),
    )


@commands.command()
def promote(
    model: Ref,
    version: Annotated[
        int | None, typer.Argument(min=1, help="The version, if the reference names none.")
    ] = None,
    alias: Annotated[str, typer.Option(help="The alias to move.")] = "prod",
    as_json: AsJson = False,
    url: Url = LOCAL,
    key: Key = None,
) -> None:
    """Point an alias at a version: promote, or roll back."""
    from app.cli.client import connect, model_path

    if version and "@" in model:
        fail("Give the version once: as name@3, or as name 3.", MISUSED)
    with connect(url, key) as client:
        found = client.call("GET", model_path(f"{model}@{version}" if version else model, "schema"))
        moved = client.call(
            "PUT", model_path(found["model"], "aliases", alias), json={"version": found["version"]}
        )
    if as_json:
        return display.as_json(moved)
    return display.say(f"{moved['model']}@{alias} is now version {moved['version']}.")


@commands.command()
def jobs(
    id: Annotated[str | None, typer.Argument(help="A job, to see it alone.")] = None,
    cancel: Annotated[bool, typer.Option("--cancel", help="Cancel that job.")] = False,
    limit: Annotated[
        int, typer.Option(min=1, max=1000, help="How many of the newest to list.")
    ] = 20,
    as_json: AsJson = False,
    url: Url = LOCAL,
    key: Key = None,
) -> None:
    """List the jobs, or see or cancel one."""
    from urllib.parse import quote

    from app.cli.client import connect

    if cancel and not id:
        fail("--cancel needs a job's id.", MISUSED)
    with connect(url, key) as client:
        path = f"/v1/jobs/{quote(id, safe='')}" if id else f"/v1/jobs?limit={limit}"
        reply = client.call("POST", f"{path}/cancel") if cancel else client.call("GET", path)
    if as_json:
        return display.as_json(reply)
    return display.table(
        ["job", "kind", "model", "status", "made (UTC)", "error"],
        (
            [
                own["id"],
                own["kind"],
                own["model"] or "",
                _status(own),
                _moment(own),
                (own["error"] or {}).get("detail", ""),
            ]
            for own in ([reply] if id else reply["items"])
        ),
    )


@commands.command("import")
def import_model(
    file: Annotated[
        Path,
        typer.Argument(
            exists=True,
            dir_okay=False,
            help="An exported archive, or a joblib file that you trust: loading one runs its code.",
        ),
    ],
    name: Annotated[
        str | None,
        typer.Option(help="The model that gets the new version; by default the file's name."),
    ] = None,
    as_json: AsJson = False,
    url: Url = LOCAL,
    key: Key = None,
) -> None:
    """Add a scikit-learn model, converted on this machine, or an archive."""
    from app.cli.client import connect, model_path, streamed

    with (
        connect(url, key) as client,
        file.open("rb") if zipfile.is_zipfile(file) else _converted(file) as archive,
    ):
        version = client.run_job(
            model_path(name or file.stem, "import"), "Importing", content=streamed(archive)
        )
    if as_json:
        return display.as_json(version)
    return display.say(
        f"Imported {version['model']}@{version['version']}, a {version['estimator']['type']}."
    )


@commands.command()
def export(
    model: Ref,
    file: Annotated[Path, typer.Argument(dir_okay=False)],
    url: Url = LOCAL,
    key: Key = None,
) -> None:
    """Save a version as an archive, for `import` or for `core.load`."""
    from app.cli.client import connect, model_path

    with connect(url, key) as client:
        file.write_bytes(client.send("GET", model_path(model, "export")).content)


def _converted(file: Path) -> IO[bytes]:
    import joblib

    import core

    try:
        model = joblib.load(file)
    except Exception as error:  # a pickle can raise anything
        fail(
            f"{file} cannot be loaded here: {error!r}. It needs the libraries that it was saved "
            "with.",
            REFUSED,
        )
    archive = TemporaryFile()  # noqa: SIM115
    try:
        with warnings.catch_warnings(record=True) as caught:
            core.save(core.from_sklearn(model), archive)
    except core.CoreError as error:
        fail(str(error), REFUSED)
    display.warn(str(own.message) for own in caught)
    archive.seek(0)
    return archive


def _scores(version: Any) -> str:
    scores = (version["evaluation"] or {"scores": {}})["scores"].items()
    return ", ".join(f"{name} {own['mean']:.4g}" for name, own in scores if own["mean"] is not None)


def _status(job: Any) -> str:
    return f"running, {job['progress']:.0%}" if job["status"] == "running" else str(job["status"])


def _moment(item: Any) -> str:
    return str(item["created_at"][:19].replace("T", " "))
