"""The service beside FastAPI with ONNX Runtime, under load from wrk."""

import json
import shutil
import statistics
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from app.tables.replies import ARROW, CSV, JSON, to_table
from benchmarks.data import classes
from benchmarks.load import guarded_server, peer_server, settle, timed, wrk
from benchmarks.report import duration, peak_megabytes, row, verdict
from benchmarks.wire import answer, as_table, asking
from tests.server import Server, eventually, pipeline, spec

_ROUNDS = 3
_MODEL = pipeline(spec("StandardScaler"), spec("SVC"))
_PATH = "/v1/models/served/predict"


def tables() -> Iterator[str]:
    """The lines of the throughput table, and of the table of everything else."""
    if not shutil.which("wrk"):
        raise SystemExit("The service's benchmark needs wrk (Debian: apt-get install wrk).")
    X, y = classes(2000, 20)
    with guarded_server() as server:
        server.fit("served", _MODEL, X=X.tolist(), y=y.tolist())
        settle(server)
        with _peer(server.folder, X, y) as peer:
            yield from _throughput(server, peer, X)
        yield ""
        yield row("measure", "fitserve", "goal")
        yield row(*["---"] * 3)
        yield from _other_goals(server, X, y)


def _throughput(server: Server, peer: str, X: Any) -> Iterator[str]:
    own = f"{server.base_url}{_PATH}"
    one, many = (json.dumps({"X": X[:rows].tolist()}).encode() for rows in (1, 1000))
    arrow = as_table(X[:1000], ARROW)
    yield row("predict", "fitserve, requests/s", "FastAPI and ONNX Runtime", "speed-up", "goal")
    yield row(*["---"] * 5)
    for title, body, media_type, peer_body, goal in (
        ("1 row, JSON", one, JSON, one, 2),
        ("1000 rows, JSON", many, JSON, many, 3),
        ("1000 rows, Arrow (the peer gets JSON)", arrow, ARROW, many, 5),
    ):
        if np.mean(_labels(own, body, media_type) == _labels(peer, peer_body, JSON)) < 0.998:
            raise SystemExit(f"{title}: the two servers disagree.")
        rounds = [
            (wrk(server.folder, own, body, media_type), wrk(server.folder, peer, peer_body, JSON))
            for _ in range(_ROUNDS)
        ]
        ours, theirs = (statistics.median(r[side].per_second for r in rounds) for side in (0, 1))
        met = verdict(f"{goal}x", ours >= goal * theirs)
        yield row(title, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.1f}x", met)


def _other_goals(server: Server, X: Any, y: Any) -> Iterator[str]:
    def within(title: str, seconds: float, goal: float) -> str:
        return row(title, duration(seconds), verdict(duration(goal), seconds < goal))

    small = {"X": X[:300].tolist(), "y": y[:300].tolist()}
    fits = [timed(server.fit, "small", _MODEL, **small) for _ in range(21)]
    yield within("a fit on 300x20, over HTTP", statistics.median(fits), 0.15)

    megabytes = psutil.Process(server.process.pid).memory_info().rss / 2**20
    yield row(
        "memory of the API process, after the above",
        f"{megabytes:.0f} MB",
        verdict("300 MB", megabytes < 300),
    )

    hard, labels = classes(40_000, 20, noise=0.3)
    body = {"estimator": spec("SVC", C=1e4), "X": hard.round(4).tolist(), "y": labels.tolist()}
    job = f"/v1/jobs/{server.ok('POST', '/v1/models/long/fit?wait=2', 202, json=body)['id']}"
    one = json.dumps({"X": X[:1].tolist()}).encode()
    busy = wrk(server.folder, f"{server.base_url}{_PATH}", one, JSON)
    server.ok("POST", f"{job}/cancel")
    yield within("p99 of one row, during a long fit", busy.p99, 0.02)

    server.stop()
    yield within("start until ready, with compiled code cached", timed(server.start), 3)


def million_rows() -> Iterator[str]:
    """The lines of a table on a million rows through `Nystroem` and `LinearSVC`."""
    X, y = classes(1_000_000, 20)
    file = to_table({f"x{j}": column.round(5) for j, column in enumerate(X.T)} | {"y": y}, CSV)
    model = pipeline(spec("Nystroem", n_components=300, random_state=0), spec("LinearSVC"))
    with tempfile.TemporaryDirectory() as name, Server(Path(name)) as server:
        server.fit("first", model, X=X[:9000].tolist(), y=y[:9000].tolist())
        settle(server)
        parent, seen = psutil.Process(server.process.pid), []
        yield row("step", "time", "peak MB", "notes")
        yield row(*["---"] * 4)

        def line(title: str, started: float, processes: list[Any], notes: str) -> str:
            peak = max(peak_megabytes(process.pid) for process in processes)
            return row(title, duration(time.perf_counter() - started), f"{peak:,.0f}", notes)

        started = time.perf_counter()
        data = {"dataset": server.upload(file)["id"], "target": "y"}
        yield line("upload", started, [parent], f"{len(file) / 1e6:.0f} MB of CSV")

        def ended() -> bool:
            seen.append(server.ok("GET", f"/v1/jobs/{job['id']}"))
            return seen[-1]["status"] not in ("queued", "running")

        started = time.perf_counter()
        job = server.ok("POST", "/v1/models/big/fit?wait=0", 202, json={"estimator": model, **data})
        eventually(ended, 600, pause=0.1)
        steps = f"{len({each['progress'] for each in seen})} distinct values of progress"
        yield line("fit", started, parent.children(recursive=True), steps)

        started = time.perf_counter()
        accuracy = server.ask("big", "score", **data)["scores"]["accuracy"]
        yield line("score", started, [parent], f"accuracy {accuracy:.3f}")


@contextmanager
def _peer(folder: Path, X: Any, y: Any) -> Iterator[str]:
    from skl2onnx import to_onnx
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    model = make_pipeline(StandardScaler(), SVC()).fit(X, y)
    with warnings.catch_warnings(action="ignore"):
        graph = to_onnx(model, X[:1].astype(np.float32), options={"zipmap": False})
    (folder / "peer.onnx").write_bytes(graph.SerializeToString())
    with peer_server("onnx_peer", folder / "peer.onnx") as url:
        yield url


def _labels(url: str, body: bytes, media_type: str) -> Any:
    with asking(url, body, media_type) as ask:
        return answer(ask(), media_type)
