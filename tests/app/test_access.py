"""Who is let in, and to what."""

import json
import re

import pytest

from app.api.openapi import document
from tests.server import Server, assert_problem, run, spec

pytestmark = pytest.mark.once


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    with Server(
        folder, "--workers", "2", admin_keys="first-key, second-key", predict_keys="asking-key"
    ) as server:
        yield server
    assert "-key" not in server.log
    server.assert_no_fault()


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
            if "/health/" in path:
                assert reply.status_code == 200
            elif path.startswith("/v2"):
                assert (reply.status_code, list(reply.json())) == (401, ["error"])
            else:
                assert_problem(reply, 401, "Bearer")
                assert reply.headers["www-authenticate"] == "Bearer"


def test_the_docs_are_open_and_load_from_the_server_itself(guarded):
    page = guarded.get("/docs").text
    assert "https://" not in page
    assert guarded.get("/static-offline-docs/swagger-ui-bundle.js").status_code == 200
    assert guarded.get("/openapi.json").status_code == 200


def test_a_predict_key_only_asks_about_inline_data(admin):
    admin.fit("m", spec("LinearDiscriminantAnalysis"), X=[[0], [1], [8], [9]], y=[0, 0, 1, 1])
    dataset = admin.upload("x0\n1\n2\n")["id"]
    key = {"headers": {"Authorization": "Bearer asking-key"}}
    allowed = set()
    for path, operations in document()["paths"].items():
        for method in operations:
            own = re.sub(r"{\w+}", "m", path)
            if (reply := admin.request(method, own, json={"X": [[1]]}, **key)).status_code == 403:
                assert "predict key" in reply.text
            elif not path.startswith("/v2"):
                allowed.add(f"{method} {own.removeprefix('/v1/models/')}")
    asking = {
        "post m/predict",
        "post m/transform",
        "post m/inverse_transform",
        "get m/schema",
        "get m",
    }
    assert allowed == asking | {"get /health/live", "get /health/ready"}
    tensor = {"inputs": [{"name": "X", "shape": [1, 1], "datatype": "FP64", "data": [9]}]}
    assert admin.ok("POST", "/v2/models/m/infer", json=tensor, **key)["outputs"][0]["data"] == [1]
    assert admin.ok("POST", "/v1/models/m/predict", json={"X": [[9]]}, **key)["predictions"] == [1]
    schema = {
        "model": "m",
        "version": 1,
        "columns": ["x0"],
        "column_types": ["number"],
        "classes": [0, 1],
    }
    assert (
        admin.ok("GET", "/v1/models/m", **key)
        == admin.ok("GET", "/v1/models/m/schema", **key)
        == schema
    )
    for padding in ("", " " * 20_000):
        for action in ("predict", "transform"):
            body = json.dumps({"dataset": dataset}) + padding
            assert_problem(admin.post(f"/v1/models/m/{action}", content=body, **key), 403)
    for path in (
        "m%2Fexport",
        "m/schema/../export",
        "m/export?x=/schema",
        "m%2Fattributes%2Fcoef_",
    ):
        assert_problem(admin.get(f"/v1/models/{path}", **key), 403)


def test_without_a_key_it_will_not_leave_loopback(tmp_path):
    result = run("serve", "--host", "0.0.0.0", "--port", 0, data_dir=tmp_path)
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
