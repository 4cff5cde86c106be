"""What several processes on PostgreSQL and S3 gain, and what sharing costs."""

import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from app.tables.replies import CSV, to_table
from benchmarks.data import classes
from benchmarks.load import settle, timed
from benchmarks.report import duration, row, verdict
from tests.parts import cluster
from tests.server import Server, Worker, eventually, spec

_SIZES = (8000, 14_000)


def _file(rows: int) -> bytes:
    X, y = classes(rows, 20, noise=0.1)
    return to_table({f"x{j}": column for j, column in enumerate(X.T)} | {"y": y}, CSV)


@contextmanager
def _on_core(core: int) -> Iterator[None]:
    """Processes that are started in the block have that one core."""
    every = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [sorted(every)[core]])
    try:
        yield
    finally:
        os.sched_setaffinity(0, every)


def table() -> Iterator[str]:
    """The lines of the table."""
    X, y = classes(300, 20)
    grid = {"C": np.geomspace(0.3, 10, 8).tolist(), "gamma": [0.02, 0.05, 0.1]}
    search = spec("GridSearchCV", estimator=spec("SVC"), param_grid=grid)
    small = {"estimator": spec("GaussianNB"), "X": X.tolist(), "y": y.tolist()}
    with cluster() as parts, tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        shared, folder, seconds, scores = parts.settings(name), Path(name), [], []
        api, other = (
            stack.enter_context(Server(folder / own, run_jobs=False, **shared)) for own in "ab"
        )
        every = [{"dataset": api.upload(_file(rows))["id"], "target": "y"} for rows in _SIZES]
        for core in range(2):
            with _on_core(core):
                settle(worker := stack.enter_context(Worker(folder / f"worker-{core}", **shared)))
            for data in every:
                seconds.append(timed(api.fit, "searched", search, **data))
                results = api.ok("GET", "/v1/models/searched/attributes/cv_results_")["value"]
                scores.append(results["mean_test_score"])
        if scores[:2] != scores[2:]:
            raise SystemExit("One worker and two disagree.")
        yield row("measure", "value", "goal")
        yield row(*["---"] * 3)
        for rows, one, two in zip(_SIZES, seconds, seconds[2:], strict=False):
            title = f"a search of 24 `SVC`s on {rows}x20: one worker; two; speed-up"
            yield row(
                title,
                f"{duration(one)}; {duration(two)}; {one / two:.2f}x",
                verdict("1.7x", one >= 1.7 * two),
            )

        fits = [timed(api.fit, "small", **small) for _ in range(21)]
        yield row("a fit on 300x20, over HTTP", duration(statistics.median(fits)), "")

        def move(version: int) -> None:
            api.ok("PUT", "/v1/models/small/aliases/prod", json={"version": version % 21 + 1})

        def shows(version: int) -> None:
            move(version)
            eventually(
                lambda: other.ask("small@prod", X=small["X"][:1])["version"] == version + 1,
                pause=0.005,
            )

        slowest = max(timed(shows, version) for version in range(21))
        yield row(
            "the slowest of 21 alias moves to show in another process",
            duration(slowest),
            verdict("1 s", slowest < 1),
        )
        with ThreadPoolExecutor(8) as pool:
            yield row(
                "alias moves a second, from 8 clients",
                f"{800 / timed(lambda: list(pool.map(move, range(800)))):.0f}",
                "",
            )
            rate = 200 / timed(
                lambda: list(pool.map(lambda n: api.fit(f"m{n}", **small), range(200)))
            )
            yield row("such fits a second, from 8 clients", f"{rate:.0f}", "")

        body = {"estimator": search, **data}
        job = api.ok("POST", "/v1/models/killed/fit?wait=3", 202, json=body)["id"]
        worker.kill()
        started = time.perf_counter()
        eventually(lambda: "Taking up" in (folder / "worker-0" / "worker-log").read_text())
        taken = time.perf_counter() - started
        api.ok("POST", f"/v1/jobs/{job}/cancel")
        yield row(
            "until a killed worker's jobs are taken up",
            duration(taken),
            verdict("60 s", taken < 60),
        )
