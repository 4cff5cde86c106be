"""Generated SDKs and other projects' clients against a live server, and the spec that they read."""

import os
import re
import subprocess

import pytest

from app.api.openapi import document
from tests.samples import ROOT
from tests.server import Server, require, spec

pytestmark = pytest.mark.once

FRUIT, SCRIPTS = ROOT / "samples/fruit.csv", ROOT / "tests/clients"
PYTHON, NODE = ROOT / ".venv/clients/bin/python", ROOT / "openapi/node_modules"


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    require(any(ROOT.glob(".venv/clients/lib/*/site-packages/kserve")), "`make clients`")
    with Server(tmp_path_factory.mktemp("keyed"), admin_keys="the-key") as server:
        server.headers["Authorization"] = "Bearer the-key"
        yield server
    server.assert_no_fault()


def output_of(*command):
    variables = os.environ | {"PYTHONPATH": str(ROOT / "sdk/python"), "NO_PROXY": "127.0.0.1"}
    result = subprocess.run(
        list(map(str, command)),
        env=variables,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_python_sdk(keyed):
    assert output_of(PYTHON, SCRIPTS / "python_sdk.py", keyed.base_url, FRUIT) == "done\n"


def test_the_typescript_sdk(keyed):
    script = SCRIPTS / "typescript_sdk.mts"
    options = [
        "--strict",
        "--noEmit",
        "--target",
        "es2022",
        "--module",
        "preserve",
        "--skipLibCheck",
    ]
    output_of(
        NODE / ".bin/tsc", *options, "--typeRoots", NODE / "@types", "--types", "node", script
    )
    assert output_of(NODE / ".bin/tsx", script, keyed.base_url, FRUIT) == "done\n"


def test_the_clients_of_triton_and_kserve(keyed):
    keyed.fit(
        "fruit", spec("GaussianNB"), dataset=keyed.upload(FRUIT.read_bytes())["id"], target="fruit"
    )
    keyed.fit(
        "numbers",
        spec("KNeighborsClassifier", n_neighbors=1),
        X=[[170, 7, 13], [98, 5, 7]],
        y=[0, 1],
    )
    assert output_of(PYTHON, SCRIPTS / "open_inference.py", keyed.base_url).endswith("done\n")


def test_every_parameter_of_every_estimator_is_typed_and_described(server):
    for entry in server.ok("GET", "/v1/estimators")["items"]:
        for name, schema in entry["params"].items():
            assert schema.get("description"), (entry["type"], name)
            assert schema.keys() & {"type", "anyOf", "oneOf", "$ref"}, (entry["type"], name)


def test_the_example_of_each_route_works(tmp_path):
    operations = [
        (method, path, own)
        for path, each in document()["paths"].items()
        for method, own in each.items()
    ]
    late = [
        "import_model",
        "delete_alias",
        "delete_version",
        "delete_model",
        "delete_dataset",
        "delete_job",
    ]
    operations.sort(
        key=lambda item: {name: at for at, name in enumerate(late)}.get(item[2]["operationId"], -1)
    )
    with Server(tmp_path) as server:
        for method, path, operation in operations:
            given = {own["name"]: own.get("example") for own in operation.get("parameters", ())}
            if "id" in given:
                given["id"] = server.ok("GET", path.partition("/{id}")[0])["items"][0]["id"]
            example = next(
                iter(operation.get("requestBody", {"content": {"": {}}})["content"].values())
            ).get("example")
            if operation["operationId"] == "import_model":
                example = server.get("/v1/models/example/export").content
            body = {"json" if isinstance(example, dict) else "content": example}
            wait = {"wait": 170} if "wait" in given else {}
            reply = server.request(method, path.format(**given), params=wait, **body)
            assert reply.is_success or (operation["operationId"], reply.status_code) == (
                "cancel_job",
                409,
            ), (path, reply.text)
            assert re.fullmatch(r"[a-z]+(_[a-z]+)*", operation["operationId"])
