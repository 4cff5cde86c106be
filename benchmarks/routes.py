"""Every declared estimator through every interface, beside scikit-learn behind the like of it."""

import statistics
import subprocess
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd

import core
from app.specs import describe
from app.tables.replies import ARROW, CSV, JSON, to_json
from benchmarks.data import classes
from benchmarks.declared import made, median_seconds, peer_classes
from benchmarks.interfaces import script
from benchmarks.library import require_agreement
from benchmarks.load import guarded_server, peer_server, settle, timed
from benchmarks.report import duration, heading, listed, row
from benchmarks.shapes import suited
from benchmarks.trial import has_converged, usual_method
from benchmarks.wire import Refused, answer, as_rows, as_table, as_tensor, asking
from tests.server import Server, run

_ROWS, _COLUMNS, _ROUNDS = 1000, 20, 3


class Subject(NamedTuple):
    name: str
    method: str
    X: Any
    """Rows that the fit has not seen."""
    has_peer: bool
    converged: bool
    """Whether the peer's fit did."""


class Side(NamedTuple):
    seconds: float
    answer: Any


class Result(NamedTuple):
    ratio: float
    name: str
    seconds: float


def table(names: Iterable[str] = core.ESTIMATORS) -> Iterator[str]:
    """A summary, each call that is slower than the peer's, and what is not served or compared."""
    results, refused = defaultdict(list), defaultdict(lambda: defaultdict(list))
    with guarded_server() as server:
        subjects = [_fit(server, name) for name in names]
        settle(server)
        with peer_server("routes_peer", server.folder, "") as peer:
            interfaces = {
                "JSON": partial(_over_http, server, peer, "json"),
                "Arrow": partial(_over_http, server, peer, "arrow"),
                "`/v2`": partial(_over_http, server, peer, "v2"),
                "the command line": partial(_by_command, server),
            }
            for interface, ask in interfaces.items():
                for own in subjects:
                    try:
                        sides = {rows: ask(own, own.X[:rows]) for rows in (1, _ROWS)}
                    except Refused as refusal:
                        reason = str(refusal).replace(f"{own.name}@1", "…").partition(", only")[0]
                        refused[reason][interface].append(own.name)
                        continue
                    _check(own, interface, sides[1], sides[_ROWS])
                    for rows, (ours, *peers) in sides.items():
                        results[interface, rows] += (
                            Result(seconds / ours.seconds, own.name, ours.seconds)
                            for seconds, _ in peers
                        )
        server.assert_no_fault()
    yield from _speeds(results)
    yield ""
    yield from heading("not served through", "estimators", "the refusal")
    for reason, by_interface in refused.items():
        alike = defaultdict(list)
        for interface, each in by_interface.items():
            alike[listed(each)].append(interface)
        yield from (row(", ".join(where), each, reason) for each, where in alike.items())
    yield ""
    for title, each in (
        ("Served, but without a peer", [own.name for own in subjects if not own.has_peer]),
        (
            "Answers not compared, as the peer's fit does not converge",
            [own.name for own in subjects if not own.converged],
        ),
    ):
        if each:
            yield f"- {title}: {listed(each)}."


def _speeds(results: dict[tuple[str, int], list[Result]]) -> Iterator[str]:
    yield from heading(
        "interface", "rows", "calls", "median time", "least speed-up", "median", "most", "least for"
    )
    slower = []
    for (interface, rows), each in results.items():
        each.sort()
        yield row(
            interface,
            str(rows),
            str(len(each)),
            duration(statistics.median(own.seconds for own in each)),
            *(f"{each[at].ratio:.1f}x" for at in (0, len(each) // 2, -1)),
            f"`{each[0].name}`",
        )
        if below := [f"`{own.name}` {own.ratio:.2f}x" for own in each if own.ratio < 1]:
            slower.append(row(interface, str(rows), str(len(below)), ", ".join(below)))
    if slower:
        yield ""
        yield from heading("interface", "rows", "calls below 1x", "which")
    yield from slower or ["\nNo call is slower than the peer's."]


def _model(name: str, classes_by_name: dict[str, Any]) -> Any:
    model = made(name, classes_by_name.__getitem__)
    params = model.get_params()
    if "transformers" in params:  # a spec has no slices
        every = np.arange(_COLUMNS)
        model.transformers = [(*part, every[at].tolist()) for *part, at in model.transformers]
    if name.startswith("Label"):  # at the default, scikit-learn's kernel underflows on these rows
        model.gamma = 0.5
    return model.set_params(**{key: 0 for key in params if key.endswith("random_state")})


def _fit(server: Server, name: str) -> Subject:
    """Fit it in the service, and save scikit-learn's like of it in the service's folder."""
    model, caught = _model(name, core.ESTIMATORS), []
    X, y = suited(model, *classes(2 * _ROWS, _COLUMNS))
    X, unseen, y = X[:_ROWS], X[_ROWS:], y[:_ROWS]
    labels = np.where(y == -1, None, y) if "semi_supervised" in model.roles else y
    body = to_json({"estimator": describe(model), "X": as_rows(X), "y": labels.tolist()})
    server.ok("POST", f"/v1/models/{name}/fit?wait=170", 201, content=body)
    if has_peer := name in peer_classes():
        with warnings.catch_warnings(record=True, action="always") as caught:
            joblib.dump(_model(name, peer_classes()).fit(X, y), server.folder / f"{name}.joblib")
    method = "transform" if usual_method(model) == "transform" else "predict"
    return Subject(name, method, unseen, has_peer, has_converged(caught))


def _over_http(server: Server, peer: str, kind: str, own: Subject, X: Any) -> list[Side]:
    path, media_type = f"/v1/models/{own.name}/{own.method}", ARROW if kind == "arrow" else JSON
    if kind == "v2":
        path, body = f"/v2/models/{own.name}/infer", as_tensor(X)
    else:
        body = as_table(X, ARROW) if kind == "arrow" else to_json({"X": as_rows(X)})
    urls = [f"{server.base_url}{path}", *[f"{peer}/{kind}/{own.name}/{own.method}"] * own.has_peer]
    with ExitStack() as stack:
        calls = [stack.enter_context(asking(url, body, media_type)) for url in urls]
        replies = [call() for call in calls]
        rounds = [[median_seconds(call, False) for call in calls] for _ in range(_ROUNDS)]
    return [
        Side(statistics.median(times), answer(reply, media_type))
        for reply, *times in zip(replies, *rounds, strict=True)
    ]


def _by_command(server: Server, own: Subject, X: Any) -> list[Side]:
    file, out = server.folder / "rows.csv", server.folder / "out.csv"
    file.write_bytes(as_table(X, CSV))

    def command() -> None:
        done = run(own.method, own.name, file, "-o", out, url=server.base_url, key="asking-key")
        if done.returncode == 1:
            raise Refused(done.stderr.strip().removeprefix("Error: "))
        done.check_returncode()

    saved = server.folder / f"{own.name}.joblib"
    theirs = partial(subprocess.check_call, script(saved, file, out, own.method))
    calls = [command, *[theirs] * own.has_peer]
    return [Side(timed(call), pd.read_csv(out).to_numpy()) for call in calls]


def _check(own: Subject, interface: str, single: list[Side], batch: list[Side]) -> None:
    title, ours = f"`{own.name}`, {interface}", batch[0].answer
    if len(ours) != _ROWS or not np.allclose(single[0].answer, ours[:1], equal_nan=True):
        raise SystemExit(f"{title}: a row's answer is not what it is in a batch.")
    if own.has_peer and own.converged:
        require_agreement(title, ours.ravel(), batch[1].answer.ravel())
