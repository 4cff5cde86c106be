"""A data folder that release 0.1.0 wrote, with the answers that it gave and a job left queued."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

from tests.server import Server, eventually


@pytest.mark.once
def test_it_opens_answers_as_before_and_goes_on(tmp_path):
    with tarfile.open(Path(__file__).with_name("release-0.1.0.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    with Server(tmp_path) as server:
        for ref, (question, before) in json.loads((tmp_path / "answers.json").read_text()).items():
            now = server.ask(ref, **question)
            assert now.keys() == before.keys()
            for field, value in before.items():
                if np.asarray(value).dtype.kind == "f":
                    np.testing.assert_allclose(now[field], value, atol=1e-12)
                else:
                    assert now[field] == value
        eventually(lambda: server.get("/v1/models/queued").is_success)
        batch = {"dataset": server.ok("GET", "/v1/datasets")["items"][0]["id"]}
        assert (
            server.ok("POST", "/v1/models/bayes/partial_fit?wait=170", 201, json=batch)["rows"]
            == 60
        )
