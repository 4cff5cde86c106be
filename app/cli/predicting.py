"""The commands that turn a file of rows into a file of answers."""

import io
import json
import sys
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any

import typer

from app.cli import display
from app.cli.options import LOCAL, REFUSED, DataFile, Key, Reading, Ref, Url, fail, pairs
from app.cli.parts import TextParts, arrow_parts, heading, last_boundary

if TYPE_CHECKING:
    from httpx import Response

    from app.cli.client import Client

commands = typer.Typer()

_CSV, _ARROW, _JSON = "text/csv", "application/vnd.apache.arrow.stream", "application/json"
_UPLOADED = {".xlsx", ".json", ".jsonl", ".ndjson", ".arrow", ".feather"}
_AT_ONCE = 4

Output = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", dir_okay=False, help="Where to write; by default standard output."
    ),
]


@commands.command()
def predict(
    model: Ref,
    file: DataFile,
    output: Output = None,
    include: Annotated[
        list[str] | None, typer.Option(help="More to give, such as probabilities.")
    ] = None,
    read: Reading = None,
    as_json: Annotated[bool, typer.Option("--json", help="Write JSON instead of CSV.")] = False,
    url: Url = LOCAL,
    key: Key = None,
) -> None:
    """Predict each row of a file, as CSV in the same order."""
    query = [*pairs(read), *(("include", own) for own in include or ())]
    _answer("predict", model, file, output, query, as_json, (url, key))


@commands.command()
def transform(
    model: Ref,
    file: DataFile,
    output: Output = None,
    read: Reading = None,
    url: Url = LOCAL,
    key: Key = None,
) -> None:
    """Transform each row of a file, as CSV in the same order."""
    _answer("transform", model, file, output, list(pairs(read)), False, (url, key))


def _answer(
    action: str,
    model: str,
    file: Path,
    output: Path | None,
    query: list[tuple[str, str]],
    as_json: bool,
    server: tuple[str, str | None],
) -> None:
    from app.cli.client import connect, model_path

    with connect(*server) as client, file.open("rb") as raw, _writing(output) as out:
        # The version is settled first, so that an alias that moves meanwhile mixes nothing.
        found = client.call("GET", model_path(model, "schema"))
        path = model_path(f"{found['model']}@{found['version']}", action)
        asker = _Asker(client, path, query, _JSON if as_json else _CSV)
        merged: dict[str, Any] = {}
        notes: dict[str, None] = {}
        with display.progress(f"{action.title()}ing", file.stat().st_size) as show:
            for turn, reply in enumerate(asker.replies(file, raw)):
                if as_json:
                    document = reply.json()
                    notes |= dict.fromkeys(document.pop("warnings", ()))
                    for field, value in document.items():
                        if turn and field not in ("model", "version", "classes"):
                            merged[field] += value
                        merged.setdefault(field, value)
                else:
                    notes |= dict.fromkeys(json.loads(reply.headers.get("fitserve-warnings", "[]")))
                    out.write(_without_header(reply.content) if turn else reply.content)
                show(raw.tell() if raw.seekable() else 0)
        if as_json:
            out.write(
                json.dumps(merged | {"warnings": list(notes)} if notes else merged).encode() + b"\n"
            )
    display.warn(notes)


def _without_header(table: bytes) -> bytes:
    return table[len(heading(table[: 2**20], {"header": True})) :]


class _Asker:
    def __init__(
        self, client: "Client", path: str, query: list[tuple[str, str]], wanted: str
    ) -> None:
        self._client, self._path, self._query, self._wanted = client, path, query, wanted
        self._top: bytes | None = None

    def replies(self, file: Path, raw: io.BufferedReader) -> Iterator["Response"]:
        """The reply to each part of a file, in order."""
        from concurrent.futures import ThreadPoolExecutor

        suffixes = {suffix.lower() for suffix in file.suffixes[-2:]}
        if _UPLOADED & suffixes or raw.peek(4).startswith((b"PK\3\4", b"ARROW1")):
            options = [("drop_total", "false"), ("keep_empty_rows", "true")]
            options += [own for own in self._query if own[0] != "include"]
            with self._client.uploaded(file, options) as dataset:
                yield self._send(json.dumps({"dataset": dataset["id"]}).encode(), _JSON)
            return
        self._sent = _ARROW if raw.peek(4).startswith(b"PAR1") else _CSV
        self._source = arrow_parts(raw) if self._sent == _ARROW else TextParts(raw)
        if getattr(self._source, "is_recoded", False):
            self._query = [own for own in self._query if own[0] != "encoding"]
        parts, rows = _explaining(self._source, file), 0
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            asked = deque([pool.submit(self._ask, next(parts, b""))])
            asked[0].exception()  # the first part settles how the rest are read
            while asked:
                asked += (
                    pool.submit(self._ask, part) for part in islice(parts, _AT_ONCE - len(asked))
                )
                for reply in asked.popleft().result():
                    if isinstance(reply, Exception):
                        fail(
                            f"After the first {rows:,} rows, and counting from there: {reply}"
                            if rows
                            else str(reply),
                            REFUSED,
                        )
                    rows += int(reply.headers["fitserve-rows"])
                    yield reply

    def _ask(self, part: bytes) -> list["Response | Exception"]:
        """The replies to a part, up to any refusal. Text that is too large goes in halves."""
        from app.cli.client import Refusal

        try:
            reply = self._send((self._top or b"") + part, self._sent)
        except Refusal as refusal:
            middle = last_boundary(part[: len(part) // 2]) if self._sent == _CSV else 0
            if refusal.status != 413 or not middle:
                return [refusal]
            before = self._ask(part[:middle])
            return (
                before if isinstance(before[-1], Exception) else before + self._ask(part[middle:])
            )
        if self._top is None and self._sent == _CSV:
            read_as = json.loads(reply.headers["fitserve-read-as"])
            self._top = heading(part, read_as)
            if read_as["format"] != "svmlight":
                settled = {
                    "separator": read_as["separator"],
                    "header": str(read_as["header"]),
                    "skip_lines": str(read_as.get("skipped_lines", 0)),
                }
                self._query = [
                    *settled.items(),
                    *(own for own in self._query if own[0] not in settled),
                ]
        return [reply]

    def _send(self, body: bytes, sent: str) -> "Response":
        headers = {"Content-Type": sent, "Accept": self._wanted}
        return self._client.send(
            "POST", self._path, content=body, params=self._query, headers=headers
        )


def _explaining(parts: Iterable[bytes], file: Path) -> Iterator[bytes]:
    try:
        yield from parts
    except (EOFError, ValueError, zlib.error) as error:
        fail(f"{file} cannot be read: {error}", REFUSED)


@contextmanager
def _writing(path: Path | None) -> Iterator[IO[bytes]]:
    """A file that takes its name only once it is whole."""
    if path is None or (path.exists() and not path.is_file()):
        with open(path or sys.stdout.fileno(), "wb", closefd=path is not None) as stream:
            yield stream
        return
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
