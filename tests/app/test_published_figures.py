"""Published results, from real files uploaded as they are."""

import pytest

from tests.samples import real_file
from tests.server import pipeline, spec

pytestmark = pytest.mark.once


def right_answers(server, name, dataset, **fields):
    reply = server.ask(name, "score", dataset=dataset["id"], **fields)
    return round(reply["scores"]["accuracy"] * reply["rows"])


SCALE = spec("MinMaxScaler", feature_range=[-1, 1])


@pytest.mark.parametrize(
    ("estimator", "published"),
    [
        (spec("SVC", C=1, gamma=0.25), 2677),
        (pipeline(SCALE, spec("SVC", C=1, gamma=0.25)), 3846),
        (pipeline(SCALE, spec("SVC", C=2, gamma=2)), 3875),
    ],
)
def test_svmguide1(server, name, estimator, published):
    train, test = (
        server.upload(real_file(f).read_bytes(), filename=f) for f in ("svmguide1", "svmguide1.t")
    )
    assert (train["rows"], len(train["columns"]), test["rows"]) == (3089, 5, 4000)
    server.fit(name, estimator, dataset=train["id"], target="label")
    assert right_answers(server, name, test, target="label") == pytest.approx(published, abs=2)


def test_heart_scale(server, name):
    data = server.upload(real_file("heart_scale").read_bytes())
    fitted = server.fit(name, spec("SVC", gamma=0.07), dataset=data["id"], target="label")
    assert fitted["classes"] == [-1, 1]
    assert right_answers(server, name, data) == 234


def test_a1a_whose_test_file_has_more_columns(server, name):
    train, test = (server.upload(real_file(f).read_bytes()) for f in ("a1a", "a1a.t"))
    assert (len(train["columns"]), len(test["columns"])) == (120, 124)
    server.fit(name, spec("SVC", gamma=1 / 119), dataset=train["id"], target="label")
    assert right_answers(server, name, test) == pytest.approx(25875, abs=2)


def test_letter_recognition(server, name):
    lines = real_file("letter-recognition.data").read_bytes().splitlines(keepends=True)
    train, test = server.upload(b"".join(lines[:16000])), server.upload(b"".join(lines[16000:]))
    server.fit(
        name, pipeline(spec("StandardScaler"), spec("SVC", C=10)), dataset=train["id"], target="x0"
    )
    assert right_answers(server, name, test, target="x0") == pytest.approx(3880, abs=2)


@pytest.mark.parametrize(
    ("kind", "published"),
    [("LinearDiscriminantAnalysis", [167, 257]), ("QuadraticDiscriminantAnalysis", [6, 244])],
)
def test_vowel(server, name, kind, published):
    files = [server.upload(real_file(f).read_bytes()) for f in ("vowel.train", "vowel.test")]
    features = [f"x.{j}" for j in range(1, 11)]
    server.fit(name, spec(kind), dataset=files[0]["id"], target="y", features=features)
    assert [file["rows"] - right_answers(server, name, file) for file in files] == published


def test_mushroom_by_its_odour(server, name):
    rows = [line.split(",") for line in real_file("agaricus-lepiota.data").read_text().split()]
    odours = sorted({row[5] for row in rows})
    lines = (f"{row[0]},{odours.index(row[5])}" for row in rows)
    data = server.upload("\n".join(["class,odour", *lines]))
    server.fit(name, spec("CategoricalNB"), dataset=data["id"], target="class")
    assert data["rows"] - right_answers(server, name, data) == 120


@pytest.mark.parametrize(
    ("file", "rows", "columns"),
    [
        ("vowel.train", 528, 12), ("prostate.data", 97, 11), ("SAheart.data", 462, 11),
        ("agaricus-lepiota.data", 8124, 23), ("titanic_train.csv", 891, 12),
        ("SMSSpamCollection", 5574, 2), ("adult.data", 32561, 15), ("adult.test", 16281, 15),
        ("spam.csv", 5572, 5), ("winequality-red.csv", 1599, 12), ("bank.csv", 4521, 17),
        ("penguins.csv", 344, 8), ("abalone.data", 4177, 9), ("AirQualityUCI.csv", 9357, 15),
        ("spambase.data", 4601, 58), ("Folds5x2_pp.xlsx", 9568, 5), ("vowel.test", 462, 12),
        ("winequality-white.csv", 4898, 12), ("letter-recognition.data", 20000, 17),
        ("heart_scale", 270, 14),
    ],
)  # fmt: skip
def test_real_files_have_their_shape(server, file, rows, columns):
    dataset = server.upload(real_file(file).read_bytes(), filename=file)
    assert (dataset["rows"], len(dataset["columns"])) == (rows, columns)
