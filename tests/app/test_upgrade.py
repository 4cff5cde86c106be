"""Data folders that releases wrote, with the answers that they gave and a job left queued.

`python -m tests.app.test_upgrade` writes this release's. One that a release has had never changes.
"""

import json
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

import core
from app import specs
from tests.samples import data_for, every_estimator, mixed_table, table_estimators
from tests.server import Server, eventually, run, spec

pytestmark = pytest.mark.once

KEPT = sorted(Path(__file__).parent.glob("release-*.tar.gz"))


def assert_same(now, before, tolerance):
    if isinstance(before, dict):
        assert now.keys() >= before.keys()
        for field in before:
            assert_same(now[field], before[field], tolerance)
    elif float in set(map(type, np.array(before, object).flat)):
        np.testing.assert_allclose(
            np.array(now, float), np.array(before, float), tolerance, tolerance
        )
    else:
        assert now == before


def assert_as_before(server, answers, tolerance):
    for key, (question, before) in answers.items():
        ref, _, action = key.partition("/")
        path = f"/v1/models/{ref}/{action or 'predict'}"
        now = server.ok("POST", path, json=question) if question else server.ok("GET", path)
        assert_same(now, before, tolerance)
    eventually(lambda: server.get("/v1/models/queued").is_success)
    batch = {"dataset": server.ok("GET", "/v1/datasets")["items"][0]["id"]}
    assert server.ok("POST", "/v1/models/bayes/partial_fit?wait=170", 201, json=batch)["rows"] == 60


@pytest.mark.parametrize("kept", KEPT, ids=lambda path: path.name)
def test_it_opens_answers_as_before_and_goes_on_and_so_do_its_backup_and_exports(kept, tmp_path):
    with tarfile.open(kept) as archive:
        archive.extractall(tmp_path, filter="data")
    answers = json.loads((tmp_path / "answers.json").read_text())
    if not (backup := tmp_path / "backup.zip").exists():
        assert run("backup", backup, data_dir=tmp_path).returncode == 0
    assert run("restore", backup, data_dir=tmp_path / "restored").returncode == 0
    for folder in (tmp_path, tmp_path / "restored"):
        with Server(folder) as server:
            assert_as_before(server, answers, 1e-9)
    for export in tmp_path.glob("exports/*.zip"):
        if asked := answers.get(f"{export.stem}/predict"):
            found = core.load(export).predict(asked[0]["X"]).tolist()
            assert_same(found, asked[1]["predictions"], 1e-9)
        assert core.load(export).n_features_in_


def _fit_all(server):
    """Yields each model's name, and some rows to ask it."""
    records, labels = mixed_table(30)
    for number, model in enumerate(every_estimator()):
        X, y = (part[:45] for part in data_for(model))
        y = [
            None if "semi_supervised" in model.roles and label == -1 else label
            for label in y.tolist()
        ]
        server.fit(
            name := f"{type(model).__name__}-{number}",
            specs.describe(model),
            X=X.round(3).tolist(),
            y=y,
        )
        yield name, X[:3].round(2).tolist()
    for number, model in enumerate(table_estimators()):
        inner = getattr(getattr(model, "estimator", model), "model", None)
        own = model.set_params(estimator=inner) if hasattr(model, "param_grid") else inner or model
        server.fit(
            name := f"table-{number}",
            specs.describe(own),
            X=records,
            y=labels.tolist(),
            prepare=inner is not None,
            evaluate=inner and {"cv": 2},
        )
        yield name, [list(record.values()) for record in records[:4]]


def _keep(folder):
    answers = {}
    (folder / "exports").mkdir()
    with Server(folder) as server:
        for name, X in list(_fit_all(server)):
            outputs = {own["name"] for own in server.ok("GET", f"/v2/models/{name}")["outputs"]}
            fields = {"predict_proba": "probabilities", "decision_function": "decision_scores"}
            for action in outputs & {"predict", "transform"}:
                more = (
                    {"include": [fields[own] for own in sorted(outputs & fields.keys())]}
                    if action == "predict"
                    else {}
                )
                answers[f"{name}/{action}"] = [
                    question := {"X": X, **more},
                    server.ask(name, action, **question),
                ]
            if not outputs:
                path = f"{name}/attributes/covariance_"
                answers[path] = [None, server.ok("GET", f"/v1/models/{path}")]
            (folder / "exports" / f"{name}.zip").write_bytes(
                server.get(f"/v1/models/{name}/export").content
            )
        data = {
            "dataset": server.upload("a,y\n" + "".join(f"{n},{n % 2}\n" for n in range(30)))["id"],
            "target": "y",
        }
        server.fit("bayes", spec("GaussianNB"), **data)
        server.ok("PUT", "/v1/models/bayes/aliases/prod", json={"version": 1})
        answers["bayes@prod"] = [{"X": [[1]]}, server.ask("bayes@prod", X=[[1]])]
    with Server(folder, run_jobs=False) as server:
        server.ok(
            "POST", "/v1/models/queued/fit?wait=0", 202, json={"estimator": spec("SVC"), **data}
        )
    run("backup", folder / "backup.zip", data_dir=folder).check_returncode()
    (folder / "answers.json").write_text(json.dumps(answers))
    with tarfile.open(
        Path(__file__).with_name(f"release-{version('fitserve')}.tar.gz"), "w:gz"
    ) as archive:
        for path in sorted(folder.iterdir()):
            if path.name != "log" and path.suffix != ".lock":
                archive.add(path, path.name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        _keep(Path(name))
