"""`/v2` beside MLServer, and the command line beside a script with pandas and scikit-learn."""

import json
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import joblib
import pandas as pd

from app.tables.replies import CSV, JSON, to_table
from benchmarks.data import classes
from benchmarks.load import guarded_server, settle, timed, wrk
from benchmarks.report import duration, row, verdict
from benchmarks.wire import as_tensor
from tests.server import Server, eventually, free_port, run

_MLSERVER = Path(sys.prefix) / "mlserver/bin/mlserver"
_SCRIPTS = {
    "predict": "pd.DataFrame({'predictions': model.predict(rows)})",
    "transform": "model.transform(rows.get('text', rows)); "
    "found = pd.DataFrame(found.toarray() if hasattr(found, 'nnz') else found)",
}


def script(model: Path, rows: Path, out: Path, method: str = "predict") -> list[Any]:
    """The command that answers for a file with a saved scikit-learn model."""
    code = (
        "import sys, joblib, pandas as pd; "
        "model, rows = joblib.load(sys.argv[1]), pd.read_csv(sys.argv[2]); "
        f"found = {_SCRIPTS[method]}; found.to_csv(sys.argv[3], index=False)"
    )
    return [sys.executable, "-Wignore", "-c", code, model, rows, out]


def table() -> Iterator[str]:
    """The lines of the table."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    X, y = classes(1_000_000, 20)
    frame = pd.DataFrame(X.round(5)).add_prefix("x")
    yield row("work", "fitserve", "peer", "speed-up", "goal")
    yield row(*["---"] * 5)
    with guarded_server() as server:
        folder = server.folder

        def command(*arguments: Any) -> None:
            run(*arguments, url=server.base_url, key="admin-key").check_returncode()

        for name, last, rows in (
            ("plain", SVC(), X),
            ("SVC", SVC(), frame),
            ("LogisticRegression", LogisticRegression(), frame),
        ):
            joblib.dump(
                make_pipeline(StandardScaler(), last).fit(rows[:2000], y[:2000]),
                folder / f"{name}.joblib",
            )
            command("import", folder / f"{name}.joblib")
        settle(server)
        yield from _infer(server, X)
        for size in (len(X), 1000):
            (file := folder / "rows.csv").write_bytes(
                to_table({name: own.to_numpy() for name, own in frame[:size].items()}, CSV)
            )
            for name in ("SVC", "LogisticRegression"):
                peer = script(folder / f"{name}.joblib", file, folder / "theirs.csv")
                ours = statistics.median(
                    timed(command, "predict", name, file, "-o", folder / "ours.csv")
                    for _ in range(3)
                )
                theirs = statistics.median(
                    timed(subprocess.check_call, peer)
                    for _ in range(1 if name == "SVC" and size > 1000 else 3)
                )
                if not pd.read_csv(folder / "ours.csv").equals(pd.read_csv(folder / "theirs.csv")):
                    raise SystemExit(f"{name}: the command and the script disagree.")
                title = f"`fitserve predict`, {size:,} x 20, scaler and `{name}`"
                yield row(
                    title,
                    duration(ours),
                    duration(theirs),
                    f"{theirs / ours:.1f}x",
                    verdict("2x", theirs >= 2 * ours),
                )
        seconds = statistics.median(timed(command, "--help") for _ in range(9))
        yield row("`fitserve --help`", duration(seconds), "", "", verdict("300 ms", seconds < 0.3))


def _infer(server: Server, X: Any) -> Iterator[str]:
    own = f"{server.base_url}/v2/models/plain/infer"
    bodies = {rows: as_tensor(X[:rows]) for rows in (1, 1000)}

    def rate(url: str, rows: int) -> float:
        return statistics.median(
            wrk(server.folder, url, bodies[rows], JSON).per_second for _ in range(3)
        )

    best = dict.fromkeys(bodies, 0.0)
    for batching in ({}, {"max_batch_size": 16, "max_batch_time": 0.002}):
        with _mlserver(server.folder, batching) as peer:
            headers = {"content-type": JSON, "authorization": "Bearer asking-key"}
            answers = [
                httpx.post(url, content=bodies[1000], headers=headers, trust_env=False).json()[
                    "outputs"
                ][0]["data"]
                for url in (own, peer)
            ]
            if answers[0] != answers[1]:
                raise SystemExit("The two servers disagree.")
            best = {rows: max(best[rows], rate(peer, rows)) for rows in bodies}
    for rows, theirs in best.items():
        ours = rate(own, rows)
        yield row(
            f"`/v2`, {rows} x 20, requests/s",
            f"{ours:,.0f}",
            f"{theirs:,.0f}",
            f"{ours / theirs:.1f}x",
            verdict("4x", ours >= 4 * theirs),
        )


@contextmanager
def _mlserver(folder: Path, batching: dict[str, Any]) -> Iterator[str]:
    (home := folder / "mlserver").mkdir(exist_ok=True)
    ports = {f"{kind}_port": free_port() for kind in ("http", "grpc", "metrics")}
    settings = {
        "host": "127.0.0.1",
        "parallel_workers": 0,
        "debug": False,
        "metrics_endpoint": None,
    }
    model = {
        "name": "m",
        "implementation": "mlserver_sklearn.SKLearnModel",
        "parameters": {"uri": str(folder / "plain.joblib")},
    }
    (home / "settings.json").write_text(json.dumps(settings | ports))
    (home / "model-settings.json").write_text(json.dumps(model | batching))
    url = f"http://127.0.0.1:{ports['http_port']}/v2/models/m"

    def is_ready() -> bool:
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/ready", trust_env=False).is_success
        return False

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([_MLSERVER, "start", home], cwd=home, **quiet) as process:
        try:
            eventually(is_ready)
            yield f"{url}/infer"
        finally:
            process.terminate()
