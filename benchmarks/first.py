"""What a new user waits for: the install, the first start, and the first fit and prediction."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import joblib

import core
from app.specs import describe
from benchmarks.declared import peer_classes
from benchmarks.load import peer_server, timed
from benchmarks.report import duration, heading, row
from benchmarks.wire import asking
from tests.samples import ROOT
from tests.server import Server

_SAMPLE = ROOT / "samples" / "fruit.csv"
_RECORD = json.dumps({"X": [{"grams": 98, "width_cm": 5.5, "sugar_brix": 7}]}).encode()
_MODELS = [("StandardScaler", "SVC"), ("LogisticRegression",), ("RandomForestClassifier",)]
_PEER_PACKAGES = ("scikit-learn", "pandas", "fastapi", "uvicorn")
_PEER_FIT = (
    "import sys, joblib, pandas as pd; model, rows = sys.argv[1:]; X = pd.read_csv(rows); "
    "y = X.pop('fruit'); joblib.dump(joblib.load(model).fit(X, y), model)"
)


def tables() -> Iterator[str]:
    """The lines of the table of installs, and of the table of first calls."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ours, theirs = folder / "ours", folder / "theirs"
        _pip(Path(sys.prefix), "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
        yield from heading("install", "time", "packages", "MB on disk")
        yield row("fitserve's wheel", *_install(ours, *folder.glob("*.whl")))
        yield row(f"the peer: {', '.join(_PEER_PACKAGES)}", *_install(theirs, *_PEER_PACKAGES))
        yield ""
        yield from heading(
            "model",
            "first start",
            "first fit (peer's)",
            "first prediction",
            "restart (peer's start)",
            "first prediction then (peer's)",
        )
        for steps in _MODELS:
            (home := folder / steps[-1]).mkdir()
            own, labels = _ours(ours, home, _model(steps, core.ESTIMATORS))
            peer, label = _theirs(theirs, home, _model(steps, peer_classes()))
            if labels != [label, label]:
                raise SystemExit(f"{steps[-1]}: {labels} do not agree with the peer's {label}.")
            cells = (
                duration(seconds) + (f" ({duration(peer[step])})" if step in peer else "")
                for step, seconds in own.items()
            )
            yield row(" and ".join(f"`{step}`" for step in steps), *cells)


def _pip(environment: Path, *arguments: Any) -> None:
    subprocess.check_call([environment / "bin/python", "-m", "pip", "--quiet", *arguments])


def _install(environment: Path, *packages: Any) -> tuple[str, str, str]:
    seconds = timed(subprocess.check_call, [sys.executable, "-m", "venv", environment])
    seconds += timed(
        _pip, environment, "install", "--constraint", ROOT / "constraints.txt", *packages
    )
    count = len(list(environment.glob("lib/*/site-packages/*.dist-info")))
    megabytes = subprocess.check_output(["du", "-sm", environment], text=True).split()[0]
    return duration(seconds), str(count), megabytes


def _model(steps: tuple[str, ...], classes_by_name: dict[str, Any]) -> Any:
    parts = [(name.lower(), classes_by_name[name]()) for name in steps]
    return classes_by_name["Pipeline"](parts) if len(parts) > 1 else parts[0][1]


def _predict(url: str) -> tuple[float, Any]:
    with asking(url, _RECORD) as ask:
        started, reply = time.perf_counter(), ask()
        return time.perf_counter() - started, json.loads(reply)["predictions"]


def _ours(environment: Path, home: Path, model: Any) -> tuple[dict[str, float], list[Any]]:
    """Each step's seconds, and the label before and after the restart."""
    variables = {"NUMBA_CACHE_DIR": str(home / "compiled")}
    server = Server(home / "data", program=environment / "bin/fitserve", variables=variables)
    url, seconds = f"{server.base_url}/v1/models/fruit/predict", {}

    def fit() -> None:
        dataset = server.upload(_SAMPLE.read_bytes())["id"]
        server.fit("fruit", describe(model), dataset=dataset, target="fruit")

    started = time.perf_counter()
    with server:
        seconds["first start"] = time.perf_counter() - started
        seconds["fit"] = timed(fit)
        seconds["cold prediction"], before = _predict(url)
        server.stop()
        seconds["start"] = timed(server.start)
        seconds["prediction"], after = _predict(url)
    server.assert_no_fault()
    return seconds, [before, after]


def _theirs(environment: Path, home: Path, model: Any) -> tuple[dict[str, float], Any]:
    python, file = environment / "bin/python", home / "peer.joblib"
    joblib.dump(model, file)
    seconds = {
        "fit": timed(subprocess.check_call, [python, "-Wignore", "-c", _PEER_FIT, file, _SAMPLE])
    }
    started = time.perf_counter()
    with peer_server("pipeline_peer", file, python=python) as url:
        seconds["start"] = time.perf_counter() - started
        seconds["prediction"], label = _predict(url)
    return seconds, label
