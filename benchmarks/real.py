"""Real tables through the service: their scores, uploading and preparing, and raw records."""

import io
import json
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import joblib

from app.tables.replies import CSV, JSON, to_table
from benchmarks.data import REAL_DATA, classes
from benchmarks.load import peer_server, settle, timed, wrk
from benchmarks.report import duration, heading, peak_megabytes, row, verdict
from benchmarks.tables import ADULT, MESSAGES, TABLES, TITANIC, RealTable, baseline_score
from tests.server import Server, spec

_NUMBERS = RealTable("numbers", "y", "", {})


def tables() -> Iterator[str]:
    """The lines of four tables."""
    with tempfile.TemporaryDirectory() as name, Server(Path(name)) as server:
        for part in (_scores, _preparing, _records, _gigabyte):
            yield from part(server)
            yield ""


def _scores(server: Server) -> Iterator[str]:
    yield from heading("table", "estimator", "score", "with `prepare`", "scikit-learn pipeline")
    for table in TABLES:
        data = {
            "dataset": server.upload((REAL_DATA / table.file).read_bytes())["id"],
            "target": table.target,
        }
        version = server.fit(table.file, spec(table.estimator), prepare=True, evaluate={}, **data)
        ours = version["evaluation"]["scores"][table.score]["mean"]
        yield row(
            table.file,
            f"`{table.estimator}`",
            table.score,
            f"{ours:.4f}",
            f"{baseline_score(table):.4f}",
        )


def _preparing(server: Server) -> Iterator[str]:
    settle(server)
    yield from heading(
        "upload and prepare",
        "MB",
        "upload",
        "`TableEncoder` job",
        "pandas and scikit-learn",
        "speed-up",
        "goal",
    )
    X, y = classes(500_000, 20)
    numbers = to_table({f"c{j}": column.round(5) for j, column in enumerate(X.T)} | {"y": y}, CSV)
    for table, times in ((ADULT, 1), (ADULT, 30), (MESSAGES, 1), (MESSAGES, 40), (_NUMBERS, 1)):
        content = numbers if table is _NUMBERS else _repeated(table, times)

        def theirs(table: RealTable = table, content: bytes = content) -> None:
            frame = table.read(io.BytesIO(content))
            table.preparation(frame).fit_transform(frame)

        rounds, uploaded = [], {}
        for _ in range(5 if len(content) < 1e7 else 3):
            upload = timed(lambda content=content: uploaded.update(server.upload(content)))  # noqa: B023
            data = {"dataset": uploaded["id"], "target": table.target}
            rounds.append(
                (upload, timed(server.fit, "encoder", spec("TableEncoder"), **data), timed(theirs))
            )
        upload, job, peer = map(statistics.median, zip(*rounds, strict=True))
        title, ratio = f"{table.file}, {uploaded['rows']:,} rows", peer / (upload + job)
        yield row(
            title,
            f"{len(content) / 1e6:.1f}",
            *map(duration, (upload, job, peer)),
            f"{ratio:.1f}x",
            verdict("2x", ratio >= 2),
        )


def _repeated(table: RealTable, times: int) -> bytes:
    """The file's lines again and again. No document comes twice, as that would be less work."""
    lines = (REAL_DATA / table.file).read_bytes().strip().split(b"\n")
    marks = [b" no%d" % k * bool(table.documents and k) + b"\n" for k in range(times)]
    return b"".join(line + mark for mark in marks for line in lines)


def _records(server: Server) -> Iterator[str]:
    yield from heading(
        "one raw record", "fitserve, requests/s", "FastAPI and the pipeline", "speed-up", "goal"
    )
    for table in (TITANIC, ADULT, MESSAGES):
        frame, path = table.read(), server.folder / "peer.joblib"
        joblib.dump(
            table.pipeline(frame).fit(frame.drop(columns=table.target), frame[table.target]), path
        )
        body = json.dumps({"X": [table.record()]}).encode()
        with peer_server("pipeline_peer", path) as peer:
            urls = (f"{server.base_url}/v1/models/{table.file}/predict", peer)
            rounds = [
                [wrk(server.folder, url, body, JSON).per_second for url in urls] for _ in range(3)
            ]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        yield row(
            table.file,
            f"{ours:,.0f}",
            f"{theirs:,.0f}",
            f"{ours / theirs:.1f}x",
            verdict("5x", ours >= 5 * theirs),
        )


def _gigabyte(server: Server) -> Iterator[str]:
    server.stop()
    server.start()
    settle(server)
    yield from heading("upload", "time", "peak MB of the API process", "goal")
    part = _repeated(ADULT, 1)
    seconds = timed(server.upload, (part for _ in range(2**30 // len(part) + 1)))
    peak = peak_megabytes(server.process.pid)
    yield row(
        "adult.data, repeated to 1 GB",
        duration(seconds),
        f"{peak:,.0f}",
        verdict("1,000", peak < 1000),
    )
