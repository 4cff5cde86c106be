"""Metrics, logs and readiness."""

import json
import logging
import shutil

import pytest

from app import logs
from app.settings import Settings
from tests.server import Server, assert_problem, eventually, spec

SMALL = {"X": [[0], [1], [8], [9]], "y": [0, 0, 1, 1]}


@pytest.mark.once
def test_the_metrics_of_all_processes_are_added_up_by_model(tmp_path):
    with Server(tmp_path, "--workers", "2") as server:
        server.fit("m", spec("GaussianNB"), **SMALL)
        server.headers["Connection"] = "close"
        for _ in range(20):
            server.ask("m@1", X=[[0]] * 3)
        server.post("/v1/models/m/predict", json={"X": [["text"]]})
        server.post("/v1/models/made-up/predict", json={"X": [[0]]})
        eventually(
            lambda: (
                'fitserve_requests_total{model="",route="predict",status="404"}' in server.metrics()
            )
        )
        seen = server.metrics()
    assert seen['fitserve_requests_total{model="m",route="predict",status="200"}'] == 20
    assert seen['fitserve_requests_total{model="m",route="predict",status="422"}'] == 1
    assert seen['fitserve_request_seconds_count{model="m",route="predict"}'] == 21
    assert seen['fitserve_rows_total{model="m"}'] == 60
    assert seen["fitserve_cache_models"] in (1, 2)
    assert seen['fitserve_queue_jobs{status="running"}'] == 0
    assert not any("made-up" in name for name in seen)


def test_the_log_is_json_with_request_ids_and_without_keys_or_data(tmp_path):
    with Server(tmp_path, admin_keys="secret-key", log_level="DEBUG") as server:
        server.get("/v1/models?key=secret-1", headers={"Authorization": "Bearer secret-2"})
        server.headers["Authorization"] = "Bearer secret-key"
        server.upload("secret-3,b\nsecret-4,1\nsecret-5,2\n", filename="secret-6.csv")
        body = {"estimator": spec("SVC", max_iter=1), "X": SMALL["X"], "y": ["secret-7", "b"] * 2}
        own = server.post(
            "/v1/models/m/fit?wait=170", json=body, headers={"X-Request-Id": "mine-1"}
        )
        bad = server.post(
            "/v1/models/m/predict", json={"X": [["secret-8"]]}, headers={"X-Request-Id": "a b"}
        )
        assert_problem(bad, 422, "secret-8")
        server.get("/v1/models/secret-9")
    lines = list(map(json.loads, server.log.splitlines()))
    assert "secret" not in server.log
    assert own.headers["x-request-id"] == "mine-1"
    by_id = {(line.get("request_id"), line["message"]): line for line in lines}
    assert by_id["mine-1", "Request"]["status"] == 201
    assert by_id[None, "Job succeeded"]["job"] == by_id["mine-1", "Job queued"]["job"]
    assert by_id[bad.headers["x-request-id"], "Request"]["route"] == "predict"


@pytest.mark.once
def test_a_fault_is_logged_by_its_place_and_not_by_what_it_quotes(capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr("warnings.showwarning", None)
    logs.configure(Settings())
    try:
        float("sec" + "ret")
    except ValueError:
        logging.getLogger("app").exception("It failed")
    line = json.loads(text := capsys.readouterr().err)
    assert "secret" not in text
    assert line["exception"] == "ValueError"
    assert "test_observing.py" in line["traceback"][-1]


@pytest.mark.once
def test_it_is_not_ready_while_its_store_is_gone(tmp_path):
    with Server(tmp_path) as server:
        server.fit("m", spec("GaussianNB"), **SMALL)
        server.ask("m", X=[[0]])
        shutil.move(tmp_path / "store", tmp_path / "away")
        assert_problem(server.get("/health/ready"), 503, "store")
        assert server.get("/health/live").is_success
        assert server.ask("m", X=[[9]])["predictions"] == [1]
        shutil.move(tmp_path / "away", tmp_path / "store")
        assert server.get("/health/ready").is_success


@pytest.mark.once
def test_it_is_not_ready_while_its_store_takes_no_writes(tmp_path):
    with Server(tmp_path) as server:
        server.fit("m", spec("GaussianNB"), **SMALL)
        (obstacle := tmp_path / "store" / "probe").mkdir()  # modes would not hold back root
        eventually(lambda: not server.get("/health/ready").is_success, 20, pause=0.5)
        assert_problem(server.get("/health/ready"), 503, "store cannot be written")
        assert server.get("/v2/health/ready").status_code == 503
        assert server.ask("m", X=[[9]])["predictions"] == [1]
        server.ok("DELETE", "/v1/models/m", 204)
        obstacle.rmdir()
        assert server.get("/health/ready").is_success
        assert server.stored() == set()
