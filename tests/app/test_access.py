"""Who is let in, and how much they may send."""

import subprocess

import pytest

from app.api.openapi import document
from tests.server import FITSERVE, Server, assert_problem, environment, spec


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    limits = {"max_body_mb": 0.01, "max_cells": 50, "max_reply_cells": 20, "max_classes": 3}
    limits["max_upload_mb"] = 0.015
    folder = tmp_path_factory.mktemp("guarded")
    with Server(folder, "--workers", "2", admin_keys="first-key, second-key", **limits) as server:
        yield server
    assert "-key" not in server.log
    assert "Traceback" not in server.log


@pytest.fixture
def admin(guarded):
    guarded.headers["Authorization"] = "Bearer second-key"
    yield guarded
    del guarded.headers["Authorization"]


@pytest.mark.parametrize(
    "header", ["", "Bearer", "Bearer wrong", "Basic first-key", "Bearer first-key, second-key"]
)
def test_every_route_but_health_needs_a_key(guarded, header):
    for path, operations in document()["paths"].items():
        for method in operations:
            reply = guarded.request(method, path, headers={"Authorization": header})
            if path.startswith("/health/"):
                assert reply.status_code == 200
            else:
                assert_problem(reply, 401, "Bearer")
                assert reply.headers["www-authenticate"] == "Bearer"


def test_the_docs_are_open_and_load_from_the_server_itself(guarded):
    page = guarded.get("/", follow_redirects=True).text
    assert "https://" not in page
    assert guarded.get("/static-offline-docs/swagger-ui-bundle.js").status_code == 200
    assert guarded.get("/openapi.json").status_code == 200


def test_each_limit_is_named_when_it_is_passed(admin):
    admin.fit("m", spec("MinMaxScaler"), X=[[0], [1]])
    assert len(admin.ask("m", "transform", X=[[0]] * 20)["X"]) == 20
    assert_problem(
        admin.post("/v1/models/m/transform", json={"X": [[0]] * 21}), 413, "MAX_REPLY_CELLS"
    )
    for path in ("/v1/datasets", "/v1/models/m/transform", "/v1/models/m/fit"):
        for content in (b"1" * 20_000, iter([b"1" * 10_000] * 2)):
            assert_problem(
                admin.post(path, content=content),
                413,
                "MAX_UPLOAD_MB" if "datasets" in path else "MAX_BODY_MB",
            )
    body = {"estimator": spec("MinMaxScaler"), "dataset": admin.upload("1 51:1\n")["id"]}
    assert_problem(admin.post("/v1/models/m/fit", json=body), 413, "MAX_CELLS")
    body = {"estimator": spec("GaussianNB"), "X": [[0]] * 4, "y": [1, 2, 3, 4]}
    assert_problem(admin.post("/v1/models/m/fit", json=body), 413, "MAX_CLASSES")


def test_without_a_key_it_will_not_leave_loopback(tmp_path):
    command = [FITSERVE, "serve", "--host", "0.0.0.0", "--port", "0", "--data-dir", tmp_path]
    result = subprocess.run(
        command, env=environment(), capture_output=True, text=True, timeout=60, check=False
    )
    assert result.returncode == 2
    assert "FITSERVE_ADMIN_KEYS" in result.stderr


def test_without_a_key_a_web_page_cannot_drive_it(server):
    for headers in (
        {"Host": "evil.example"},
        {"Origin": "http://evil.example"},
        {"Origin": "null"},
    ):
        assert_problem(server.get("/v1/models", headers=headers), 403)
    own = f"localhost:{server.port}"
    assert server.get("/v1/models", headers={"Host": own, "Origin": f"http://{own}"}).is_success
