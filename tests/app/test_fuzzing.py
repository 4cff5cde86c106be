"""Generated requests and damaged files cause no fault, crash or hang."""

import gzip
import io
import subprocess

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.fuzzing import ROUNDS, damaged_bytes, members_of, written, zipped
from tests.samples import mixed_table
from tests.server import FITSERVE, Server, spec

_RECORDS, _LABELS = mixed_table(30)


def _arrow(frame):
    table = pa.Table.from_pandas(frame.astype({"port": "category"}))
    with pa.ipc.new_stream(sink := io.BytesIO(), table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


FORMS = {
    "csv": lambda frame: frame.to_csv(index=False).encode(),
    "utf-16": lambda frame: frame.to_csv(index=False, sep=";", decimal=",", quoting=1).encode(
        "utf-16"
    ),
    "gzip": lambda frame: gzip.compress(frame.to_csv(index=False).encode(), mtime=0),
    "json": lambda frame: frame.to_json(orient="records").encode(),
    "jsonl": lambda frame: frame.to_json(orient="records", lines=True).encode(),
    "svmlight": lambda frame: b"1 qid:3 1:0.5 7:2e3 # note\n-1 2:1 3:-4\n" * 9,
    "parquet": lambda frame: written(lambda file: frame.to_parquet(file, compression=None)),
    "arrow": _arrow,
    "xlsx": lambda frame: written(lambda file: frame.to_excel(file, index=False)),
}


@pytest.fixture(scope="module")
def model(server):
    server.fit("of-fuzz", spec("MixedNB"), X=_RECORDS, y=_LABELS.tolist())
    return "/v1/models/of-fuzz/predict"


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.once
def test_a_damaged_file_is_read_or_refused(server, model, form):
    whole, rng, statuses = FORMS[form](pd.DataFrame(_RECORDS)), np.random.default_rng(0), set()
    media_type = {"arrow": "application/vnd.apache.arrow.stream", "json": "application/json"}
    for turn in range(60 * ROUNDS):
        content = damaged_bytes(whole, rng)
        if form == "xlsx" and turn % 4:
            members, sheet = members_of(whole), "xl/worksheets/sheet1.xml"
            content = zipped(members | {sheet: damaged_bytes(members[sheet], rng)})
        reply = server.post("/v1/datasets", content=content, timeout=60)
        assert reply.status_code in (201, 413, 422), (turn, reply.text)
        statuses.add(reply.status_code)
        if reply.is_success:
            server.ok("GET", f"/v1/datasets/{reply.json()['id']}/rows")
            server.ok("DELETE", f"/v1/datasets/{reply.json()['id']}", 204)
        content = b'{"X": %s}' % content if form == "json" else content
        reply = server.post(
            model, content=content, headers={"Content-Type": media_type.get(form, "text/csv")}
        )
        assert reply.status_code in (200, 413, 422), (turn, reply.text)
    assert 422 in statuses


def test_schemathesis_finds_no_fault_and_no_reply_outside_the_spec(tmp_path):
    with Server(tmp_path, job_seconds=60) as server:
        server.fit("m", spec("GaussianNB"), X=[[0], [1], [8], [9]], y=[0, 0, 1, 1])
        (tmp_path / "schemathesis.toml").write_text(
            '[[operations]]\ninclude-method = ["GET", "POST", "PUT"]\n'
            'parameters = { "path.ref" = "m", "query.wait" = 100 }\n'
        )
        command = [
            FITSERVE.with_name("schemathesis"),
            "run",
            f"{server.base_url}/openapi.json",
            "--checks=not_a_server_error,content_type_conformance,response_schema_conformance",
            "--phases=fuzzing",
            f"--max-examples={10 * ROUNDS}",
            "--seed=1",
            "--request-timeout=120",
            "--suppress-health-check=all",
        ]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout[-6000:]
    server.assert_no_fault()
