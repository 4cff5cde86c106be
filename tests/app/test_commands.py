"""The command line, as a client of a live server."""

import gzip
import io
import json
import os
import pty
import signal
import subprocess

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import Ridge
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import core
from tests.fuzzing import written
from tests.samples import ROOT, blobs
from tests.server import FITSERVE, Server, environment, eventually, free_port, run, spec

pytestmark = pytest.mark.once

FRUIT = ROOT / "samples/fruit.csv"


@pytest.fixture
def cli(server):
    def call(*arguments, status=0, **settings):
        result = run(*arguments, **{"url": server.base_url} | settings)
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result.stderr if status else result.stdout

    return call


def test_from_a_file_to_a_promoted_model_and_its_predictions(cli, server, name, tmp_path):
    before = server.every("/v1/datasets")
    fit = ("fit", FRUIT, "--target", "fruit", "--name", name, "--estimator")
    shown = cli(*fit, "SVC", "-p", "C=2", "-p", "kernel=linear")
    assert all(
        words in shown for words in ("accuracy", "standardised", "true \\ predicted", f"{name}@1")
    )
    second = json.loads(cli(*fit, json.dumps(spec("GaussianNB")), "--no-validate", "--json"))
    assert (second["version"], second["evaluation"]) == (2, None)
    assert "version 1" in cli("promote", f"{name}@1")
    assert server.ok("GET", f"/v1/models/{name}@prod")["estimator"]["params"] == {
        "C": 2,
        "kernel": "linear",
    }
    assert "prod" in cli("models", name)
    assert name in [own["model"] for own in json.loads(cli("models", "--json"))["items"]]
    assert "succeeded" in cli("jobs")

    cli("predict", name, FRUIT, "-o", tmp_path / "out.csv", "--include", "probabilities")
    expected = server.ask(name, X=pd.read_csv(FRUIT).to_dict("records"), include=["probabilities"])
    assert pd.read_csv(tmp_path / "out.csv")["predictions"].tolist() == expected["predictions"]
    assert (
        json.loads(cli("predict", name, FRUIT, "--json", "--include", "probabilities")) == expected
    )
    assert "Selected: " in cli(
        "select", FRUIT, "--target", "fruit", "--selector", "RFECV", "-p", "estimator=LinearSVC"
    )
    assert "f1_macro" in cli(
        "evaluate", FRUIT, "--target", "fruit", "--estimator", "SVC", "--scoring", "f1_macro"
    )
    assert "@1" in cli("fit", FRUIT, "--name", f"{name}-t", "--estimator", "TableEncoder")
    assert server.every("/v1/datasets") == before


def test_the_exit_status_tells_what_went_wrong(cli, name, tmp_path):
    fit = ("fit", FRUIT, "--name", name, "--estimator", "SVC", "--target")
    assert "'colour'" in cli(*fit, "colour", status=1)
    assert "C must be" in cli(*fit, "fruit", "-p", "C=-1", status=1)
    assert "NAME=VALUE" in cli(*fit, "fruit", "-p", "C", status=2)
    assert "No answer" in cli("models", url=f"http://127.0.0.1:{free_port()}", status=3)
    (tmp_path / "out.csv").write_text("kept")
    assert "no model" in cli("predict", name, FRUIT, "-o", tmp_path / "out.csv", status=1)
    assert [own.read_text() for own in tmp_path.iterdir()] == ["kept"]


def test_users_text_cannot_drive_the_terminal(cli, name, tmp_path):
    (tmp_path / "odd.csv").write_text("[bold]a\x1b[2J,y\n" + "1,0\n2,1\n" * 9)
    shown = cli(
        "fit", tmp_path / "odd.csv", "--target", "y", "--estimator", "GaussianNB", "--name", name
    )
    assert "[bold]a\\x1b[2J" in shown


def test_ctrl_c_cancels_the_job_whose_bar_it_shows(server, name, tmp_path):
    X, y = blobs(30_000, 8, 2, spread=3)
    pd.DataFrame(X).add_prefix("c").assign(y=y).to_csv(tmp_path / "long.csv", index=False)
    command = [
        FITSERVE,
        "fit",
        tmp_path / "long.csv",
        "--target",
        "y",
        "--name",
        name,
        "--estimator",
        "SVC",
        "-p",
        "C=1e6",
    ]
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        command, env=environment(url=server.base_url) | {"TERM": "xterm"}, stderr=terminal
    ) as process:
        eventually(lambda: b"Fitting" in os.read(screen, 2**16), pause=0)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    job = server.ok("GET", "/v1/jobs?limit=1")["items"][0]
    assert (job["model"], job["status"]) == (name, "cancelled")


def test_a_file_past_the_servers_limit_is_predicted_in_order_whatever_its_form(cli, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "size": rng.normal(size=40_000).round(3),
            "note": rng.choice(['a\n"b"\nc', "é;x", "plain"], 40_000),
        }
    )
    frame.loc[rng.random(40_000) < 0.3] = np.nan
    text = frame.to_csv(index=False, sep=";", decimal=",")
    last_filled = frame["size"][:500].last_valid_index()
    forms = {
        "plain.csv": frame.to_csv(index=False).encode(),
        "titled.csv": f"Report\n\n{text}".encode("utf-16"),
        "packed.csv.gz": gzip.compress(text.encode("cp1252")),
        "book.xlsx": written(
            lambda file: frame.iloc[: last_filled + 1].to_excel(file, index=False)
        ),
        "typed.parquet": frame.iloc[:5000].to_parquet(),
        "short.jsonl": frame.iloc[:1000].to_json(orient="records", lines=True).encode(),
    }
    with Server(
        tmp_path / "data", max_body_mb=0.2, admin_keys="admin", predict_keys="asking"
    ) as small:
        small.headers["Authorization"] = "Bearer admin"
        data = {
            "dataset": small.upload(frame.assign(y=rng.random(40_000)).to_csv(index=False))["id"]
        }
        small.fit("m", spec("Ridge"), **data, target="y", prepare=True)
        expected = small.ask("m", **data)["predictions"]
        assert "FITSERVE_KEY" in cli("models", url=small.base_url, status=1)
        for name, content in forms.items():
            (tmp_path / name).write_bytes(content)
            out = cli(
                "predict",
                "m",
                tmp_path / name,
                url=small.base_url,
                key="admin" if "json" in name or "xlsx" in name else "asking",
            )
            found = pd.read_csv(io.StringIO(out))["predictions"]
            np.testing.assert_allclose(
                found, expected[: len(found) if "csv" not in name else None], err_msg=name
            )
        (tmp_path / "bad.csv").write_bytes(forms["plain.csv"] + b"big,x\n")
        assert "After the first" in cli(
            "predict", "m", tmp_path / "bad.csv", url=small.base_url, key="asking", status=1
        )


def test_a_scikit_learn_model_is_converted_here_and_served(cli, server, name, tmp_path):
    frame = pd.read_csv(FRUIT)
    X, y = frame.drop(columns="fruit"), frame["fruit"]
    joblib.dump(
        model := make_pipeline(StandardScaler(), SVC()).fit(X, y), tmp_path / f"{name}.joblib"
    )
    assert f"{name}@1" in cli("import", tmp_path / f"{name}.joblib")
    assert server.ask(name, X=X.to_dict("records"))["predictions"] == model.predict(X).tolist()
    cli("export", name, tmp_path / "model.zip")
    assert core.load(tmp_path / "model.zip").predict(X).tolist() == model.predict(X).tolist()
    assert f"{name}@2" in cli("import", tmp_path / "model.zip", "--name", name)
    joblib.dump(
        make_pipeline(StandardScaler(), NearestCentroid()).fit(X, y), tmp_path / "other.joblib"
    )
    assert "'nearestcentroid'" in cli("import", tmp_path / "other.joblib", status=1)
    assert "cannot be loaded" in cli("import", FRUIT, status=1)


def test_one_column_and_stray_quotes_in_files_of_several_parts(cli, server, name, tmp_path):
    server.fit(name, spec("Ridge", alpha=0), X=[[0], [1]], columns=["id"], y=[0, 1])
    notes = ['5" pipe', *['"a\nb"'] * 59_999]
    for content in (
        "id\n" + "".join(f"{n}\n" for n in range(60_000)),
        "id,note\n" + "".join(f"{n},{note}\n" for n, note in enumerate(notes)),
    ):
        for encoding in ("utf-8", "utf-16"):
            (tmp_path / "rows.csv").write_text(content, encoding)
            found = pd.read_csv(io.StringIO(cli("predict", name, tmp_path / "rows.csv")))
            np.testing.assert_allclose(found["predictions"], range(60_000), atol=1e-6)
    (tmp_path / "short.csv.gz").write_bytes(gzip.compress(content.encode())[:-999])
    assert "cannot be read" in cli("predict", name, tmp_path / "short.csv.gz", status=1)


def test_an_imported_model_reads_a_file_as_pandas_did(cli, server, name, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "work": rng.choice([" Private", " State", " ?"], 200),
            "ring": rng.choice(["?", "a", "b"], 200),
            "paid": rng.random(200) < 0.5,
            "rank": rng.integers(1, 4, 200),
            "day": pd.to_datetime(rng.choice(["2024-01-05", "2024-02-20"], 200)),
            "note": rng.choice(["one two", "two three"], 200),
        }
    )
    parts = make_column_transformer(
        (StandardScaler(), ["rank"]),
        (OneHotEncoder(handle_unknown="ignore"), ["work", "ring", "rank"]),
        (OneHotEncoder(handle_unknown="ignore"), ["day"]),
        (make_pipeline(CountVectorizer(), TfidfTransformer()), "note"),
        remainder="passthrough",
    )
    model = make_pipeline(parts, "passthrough", Ridge()).fit(frame, rng.normal(size=200))
    joblib.dump(model, tmp_path / "model.joblib")
    frame.to_csv(tmp_path / "rows.csv", index=False)
    cli("import", tmp_path / "model.joblib", "--name", name)
    for found in (
        json.loads(cli("predict", name, tmp_path / "rows.csv", "--json")),
        server.ask(name, X=json.loads(frame.to_json(orient="records", date_format="iso"))),
        server.ask(name, dataset=server.upload((tmp_path / "rows.csv").read_bytes())["id"]),
    ):
        np.testing.assert_allclose(found["predictions"], model.predict(frame), atol=1e-9)


def test_a_file_is_transformed(cli, server, name, tmp_path):
    server.fit(name, spec("MinMaxScaler"), X=[[0, 10], [4, 20]], columns=["a", "b"])
    (file := tmp_path / "rows.csv").write_text("b,a\n15,1\n,4\n")
    assert cli("transform", name, file).split() == ['"a","b"', "0.25,0.5", "1,"]
