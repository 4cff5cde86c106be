"""The service under kills, under long mixed load, and at ten times the size."""

import io
import itertools
import json
import random
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import psutil

import core
from app.tables.replies import CSV, JSON, to_table
from benchmarks.data import classes
from benchmarks.load import guarded_server, settle, timed, wrk
from benchmarks.report import duration, peak_megabytes, row, verdict
from tests.chaos import kill_and_audit
from tests.server import Server, pipeline, spec

_KILLS, _MODELS, _MINUTES = 200, 1000, 10
_KINDS = [
    spec("GaussianNB"),
    spec("LinearDiscriminantAnalysis"),
    spec("LogisticRegression"),
    pipeline(spec("StandardScaler"), spec("SVC")),
]


def kills() -> Iterator[str]:
    """It stops at the first write that was lost or is half made."""
    with tempfile.TemporaryDirectory() as name, Server(Path(name), sweep_seconds=5) as server:
        counts = kill_and_audit(server, _KILLS, seed=1)
        server.assert_no_fault()
    yield row("kills", *sorted(counts))
    yield row(*["---"] * (len(counts) + 1))
    yield row(str(_KILLS), *(f"{counts[kind]:,}" for kind in sorted(counts)))


def soak() -> Iterator[str]:
    """One-row predictions on any of the models, while everything else goes on."""
    X, y = classes(2000, 20)
    small = {"X": X[:200].tolist(), "y": y[:200].tolist()}
    many = json.dumps({"X": X[:1000].tolist()})
    file = to_table({f"x{j}": c for j, c in enumerate(X.T)} | {"y": y}, CSV)
    done = Counter[str]()
    memory = []
    with guarded_server() as server, ThreadPoolExecutor(8) as pool:

        def replace(number: int | None = None) -> None:
            name = f"m{random.randrange(_MODELS) if number is None else number}"
            version = server.fit(name, _KINDS[int(name[1:]) % len(_KINDS)], **small)["version"]
            server.ok("PUT", f"/v1/models/{name}/aliases/prod", json={"version": version})

        def roll_back() -> None:
            server.ok(
                "PUT", f"/v1/models/m{random.randrange(_MODELS)}/aliases/prod", json={"version": 1}
            )

        def evaluate() -> None:
            data = {"dataset": server.upload(file)["id"], "target": "y"}
            server.fit("evaluated", _KINDS[-1], **data, evaluate={"cv": 5})
            server.ok("DELETE", f"/v1/datasets/{data['dataset']}", 204)

        def predict() -> None:
            server.ok("POST", f"/v1/models/m{random.randrange(_MODELS)}/predict", content=many)

        def watch() -> None:
            lines = server.get("/metrics").raise_for_status().text.splitlines()
            samples = dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
            size = psutil.Process(server.process.pid).memory_info().rss / 2**20
            memory.append((size, float(samples["fitserve_cache_models"]), len(samples)))

        def repeat(title: str, action: Callable[[], None], pause: float) -> None:
            while time.monotonic() < deadline:
                action()
                done[title] += 1
                time.sleep(pause)

        list(pool.map(replace, range(_MODELS)))
        settle(server)
        deadline = time.monotonic() + 60 * _MINUTES
        side = [
            pool.submit(repeat, *each)
            for each in (
                ("fits, each promoted", replace, 0.3),
                ("rollbacks", roll_back, 0.2),
                ("uploads, each fitted and evaluated", evaluate, 2),
                ("predictions of 1000 rows", predict, 0.5),
                ("scrapes of the metrics", watch, 15),
            )
        ]
        one = json.dumps({"X": X[:1].tolist()}).encode()
        url = f"{server.base_url}/v1/models/m%d@prod/predict"
        load = wrk(server.folder, url, one, JSON, 60 * _MINUTES, _MODELS)
        for each in side:
            each.result()
        server.assert_no_fault()
    yield row("measure", "value", "goal")
    yield row(*["---"] * 3)
    yield row("one-row predictions a second", f"{load.per_second:,.0f}", "")
    yield row("their p99", duration(load.p99), verdict("20 ms", load.p99 < 0.02))
    fifths = [memory[len(memory) * fifth // 5 - 1] for fifth in range(1, 6)]
    sizes, cached, series = (
        "; ".join(f"{value:,.0f}" for value in each) for each in zip(*fifths, strict=True)
    )
    yield row("MB of the API process, at each fifth of the time", sizes, "flat")
    yield row("versions in its cache, at those times", cached, "")
    yield row("series in its metrics, at those times", series, "")
    yield from (row(title, f"{count:,}", "") for title, count in sorted(done.items()))


def growth() -> Iterator[str]:
    """Each request at a usual size and at ten times that."""
    yield row("request", "size", "time", "at 10x", "MB added", "at 10x")
    yield row(*["---"] * 6)
    for title, size, make in _REQUESTS:
        with guarded_server() as server:
            make(server, size // 10)()
            settle(server)
            (first, less), (second, more) = (
                _cost(server, make(server, n)) for n in (size, 10 * size)
            )
        yield row(
            title, f"{size:,}", duration(first), duration(second), f"{less:.0f}", f"{more:.0f}"
        )


def _cost(server: Server, request: Callable[[], Any]) -> tuple[float, float]:
    """The seconds, and what the API's peak and the largest child's rise by."""
    parent = psutil.Process(server.process.pid)
    before = {}
    for process in (parent, *parent.children(recursive=True)):
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")
        before[process.pid] = peak_megabytes(process.pid)
    seconds = timed(request)
    api, *children = (peak_megabytes(pid) - held for pid, held in before.items())
    return seconds, api + max(children)


def _post(server: Server, path: str, content: Any, status: int = 201) -> Callable[[], Any]:
    content = content if isinstance(content, bytes) else json.dumps(content).encode()
    return lambda: server.ok("POST", path, status, content=content)


def _upload(rows: int, columns: int, server: Server) -> Callable[[], Any]:
    X = classes(rows, columns)[0].round(4)
    return _post(server, "/v1/datasets", to_table({f"x{j}": c for j, c in enumerate(X.T)}, CSV))


def _fit(server: Server, estimator: Any, rows: int, count: int = 2) -> Callable[[], Any]:
    X = classes(rows, 20)[0].round(4)
    body = {"estimator": estimator, "X": X.tolist(), "y": [n % count for n in range(rows)]}
    return _post(server, "/v1/models/m/fit?wait=170", body)


def _predict(server: Server, rows: int) -> Callable[[], Any]:
    _fit(server, spec("GaussianNB"), 100)()
    body = {"X": classes(rows, 20)[0].round(4).tolist(), "include": ["probabilities"]}
    return _post(server, "/v1/models/m/predict", body, 200)


def _import(server: Server, rows: int) -> Callable[[], Any]:
    core.save(core.KNeighborsClassifier().fit(*classes(rows, 20)), file := io.BytesIO())
    return _post(server, "/v1/models/m/import?wait=170", file.getvalue())


def _nested(levels: int) -> Any:
    return pipeline(spec("StandardScaler"), _nested(levels - 1)) if levels else spec("GaussianNB")


def _search(candidates: int) -> Any:
    grid = {"var_smoothing": list(itertools.repeat(1e-9, candidates))}
    return spec("GridSearchCV", estimator=spec("GaussianNB"), param_grid=grid, cv=2)


_REQUESTS: list[tuple[str, int, Callable[[Server, int], Callable[[], Any]]]] = [
    ("upload, rows of 20", 100_000, lambda server, n: _upload(n, 20, server)),
    ("upload, columns of 100", 2000, lambda server, n: _upload(100, n, server)),
    ("inline fit, rows of 20", 50_000, lambda server, n: _fit(server, spec("GaussianNB"), n)),
    ("inline prediction, rows of 20", 50_000, _predict),
    ("fit, classes", 100, lambda server, n: _fit(server, spec("GaussianNB"), 20 * n, n)),
    ("fit, steps", 100, lambda server, n: _fit(server, pipeline(*[spec("MinMaxScaler")] * n), 100)),
    ("fit, pipelines one inside another", 1, lambda server, n: _fit(server, _nested(n), 100)),
    ("search, candidates", 1000, lambda server, n: _fit(server, _search(n), 100)),
    ("import, rows of a neighbours model", 100_000, _import),
]
