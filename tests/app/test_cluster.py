"""Two API processes and two workers, which share nothing but PostgreSQL and S3."""

import json
import math
import os
import signal
import timeit
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event
from typing import NamedTuple

import numpy as np
import pytest

import core
from tests.chaos import assert_whole
from tests.samples import blobs
from tests.server import Server, Worker, assert_problem, eventually, spec

pytestmark = pytest.mark.once

SMALL = {"X": [[0], [1], [8], [9]], "y": [0, 0, 1, 1]}
BAYES = {"estimator": spec("GaussianNB"), **SMALL}


class Site(NamedTuple):
    apis: list
    workers: list


@pytest.fixture(scope="module")
def site(cluster, tmp_path_factory):
    shared, folder = cluster.settings(__name__) | {"sweep_seconds": 10}, tmp_path_factory.mktemp
    apis = [Server(folder("api"), run_jobs=False, **shared) for _ in range(2)]
    workers = [Worker(folder("worker"), job_slots=1, **shared) for _ in range(2)]
    with ExitStack() as stack, ThreadPoolExecutor(4) as pool:  # they race to make the tables
        list(pool.map(stack.enter_context, [*apis, *workers]))
        yield Site(apis, workers)
    for api in apis:
        api.assert_no_fault()


def logged(worker, message, job):
    lines = map(json.loads, worker.log.splitlines())
    return [
        line
        for line in lines
        if line["message"] == message and line.get("job") == job.rpartition("/")[2]
    ]


def ended(api, job):
    return eventually(lambda: (found := api.ok("GET", job))["ended_at"] and found, 150, 0.2)


def start(api, path, **body):
    reply = api.post(f"{path}?wait=0", json=body)
    assert reply.status_code == 202, reply.text
    return reply.headers["location"]


def test_racing_fits_get_the_versions_from_1_to_50_on_both_workers(site):
    with ThreadPoolExecutor(50) as pool:
        made = pool.map(lambda n: site.apis[n % 2].fit("race", **BAYES)["version"], range(50))
        assert sorted(made) == list(range(1, 51))
    assert all("Job succeeded" in worker.log for worker in site.workers)


def test_racing_batches_each_count_once(site):
    def learn(n):
        body = BAYES | {"classes": [0, 1]}
        return site.apis[n % 2].ok(
            "POST", "/v1/models/online/partial_fit?wait=170", 201, json=body
        )["rows"]

    with ThreadPoolExecutor(12) as pool:
        assert sorted(pool.map(learn, range(12))) == list(range(4, 49, 4))


def test_an_alias_move_shows_in_the_other_process(site):
    first, second = site.apis
    for version in (1, 2, 1):
        first.fit("moved", **BAYES)
        first.ok("PUT", "/v1/models/moved/aliases/prod", json={"version": version})
        eventually(lambda v=version: second.ask("moved@prod", X=[[0]])["version"] == v, 10)


def fits_worth_spreading(X, y):
    """How many fits of an SVC take this machine three times as long as a job that stays whole."""
    return math.ceil(6 / min(timeit.repeat(lambda: core.SVC().fit(X, y), number=1, repeat=3)))


def search(candidates=None):
    X, y = blobs(6000, 8, 2, spread=3)
    candidates = candidates or max(fits_worth_spreading(X, y) // 3, 8)  # each costs about three
    grid = {"C": np.geomspace(0.5, 4, candidates).tolist()}
    body = {
        "estimator": spec("GridSearchCV", estimator=spec("SVC"), param_grid=grid),
        "X": X.tolist(),
        "y": y.tolist(),
    }
    return body, lambda: core.GridSearchCV(core.SVC(), grid).fit(X, y)


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_a_worker_that_dies_or_freezes_in_a_search_costs_only_its_unfinished_parts(site, blow):
    (api, _), (victim, other), (body, alone) = site.apis, site.workers, search()
    job = start(api, f"/v1/models/{blow.name}/fit", **body)
    eventually(lambda: logged(victim, "Part done", job) and logged(other, "Part done", job))
    os.killpg(victim.process.pid, blow)
    try:
        expected = alone().cv_results_["mean_test_score"].tolist()
        assert ended(api, job)["status"] == "succeeded"
        parts = Counter(
            line["part"] for own in site.workers for line in logged(own, "Part done", job)
        )
    finally:
        os.killpg(victim.process.pid, signal.SIGCONT) if blow == signal.SIGSTOP else victim.start()
    assert parts.total() <= len(parts) + 1  # one may have ended without DBOS hearing of it
    results = api.ok("GET", f"/v1/models/{blow.name}/attributes/cv_results_")["value"]
    assert results["mean_test_score"] == expected
    eventually(lambda: not any(key.startswith("pieces/") for key in api.stored()), 40)
    assert len(api.every(f"/v1/models/{blow.name}/versions")) == 1


def test_a_job_publishes_once_when_its_worker_comes_back_too_late(site):
    api, (X, y) = site.apis[0], blobs(30_000, 8, 2, spread=3)
    job = start(api, "/v1/models/late/fit", estimator=spec("SVC", C=5), X=X.tolist(), y=y.tolist())
    eventually(lambda: api.ok("GET", job)["progress"] > 0.01)
    (frozen,) = (worker for worker in site.workers if logged(worker, "Job started", job))
    frozen.process.send_signal(signal.SIGSTOP)  # its child goes on, and stores a model
    try:
        assert ended(api, job)["status"] == "succeeded"
    finally:
        frozen.process.send_signal(signal.SIGCONT)
    eventually(lambda: len([key for key in api.stored() if job.rpartition("/")[2] in key]) == 1, 40)
    assert not logged(frozen, "Job succeeded", job)
    assert api.ask("late", X=X[:1].tolist())["version"] == 1


def test_the_folds_of_an_evaluation_spread_and_any_process_cancels(site):
    X, y = blobs(16_000, 8, 2, spread=3)
    count = max(fits_worth_spreading(X, y), 8)
    body = {"estimator": spec("SVC"), "X": X.tolist(), "y": y.tolist(), "cv": count}
    job = start(site.apis[0], "/v1/evaluate", **body)
    folds = core.StratifiedKFold(count, shuffle=True, random_state=0)
    found = ended(site.apis[1], job)["result"]
    assert (
        found["scores"]["accuracy"]["folds"]
        == core.cross_validate(core.SVC(), X, y, cv=folds)["test_score"].tolist()
    )
    assert np.sum(found["confusion_matrix"]) == len(y)
    assert all(logged(worker, "Part done", job) for worker in site.workers)

    job = start(site.apis[0], "/v1/models/cancelled/fit", **search(1000)[0])
    eventually(lambda: any(logged(worker, "Part done", job) for worker in site.workers))
    site.apis[0].fit("meanwhile", **BAYES)
    assert site.apis[1].ok("POST", f"{job}/cancel")["status"] == "cancelled"
    eventually(lambda: not any(job.rpartition("/")[2] in key for key in site.apis[0].stored()), 40)


@pytest.mark.parametrize("part", ["postgres", "s3"])
def test_an_outage_under_load_stops_writes_but_no_prediction_and_loses_nothing(
    cluster, tmp_path, part
):
    shared, done, jobs, uploads, refused = cluster.settings(tmp_path), Event(), [], [], Counter()

    def write():
        while not done.wait(0.05):
            for path, body, kept in (
                ("/v1/models/m/fit?wait=0", {"json": BAYES}, jobs),
                ("/v1/datasets", {"content": "a,b\n1,2\n3,4\n"}, uploads),
            ):
                if (reply := api.post(path, **body)).is_success:
                    kept.append(reply.json()["id"])
                else:
                    refused[assert_problem(reply, 503)["code"], reply.headers["retry-after"]] += 1

    def predict():
        eventually(lambda: refused or done.is_set())
        while not done.wait(0.01):
            assert api.ask("loaded@1", X=[[9]])["predictions"] == [1]

    with Server(tmp_path, **shared) as api, ThreadPoolExecutor() as pool:
        api.fit("loaded", **BAYES)
        api.ask("loaded@1", X=[[0]])
        api.fit("loaded", **BAYES)  # which changes the name, but not this reference
        running = [pool.submit(task) for task in (write, write, predict)]
        try:
            eventually(lambda: len(jobs) > 10)
            getattr(cluster, part).stop()
            try:
                eventually(lambda: refused.total() > 5)
                assert_problem(api.get("/health/ready"), 503)
                assert_problem(api.delete("/v1/models/loaded"), 503)
            finally:
                getattr(cluster, part).start()
            before = len(jobs)
            eventually(lambda: len(jobs) > before + 5)
        finally:
            done.set()
        assert [each.result() for each in running] == [None] * 3
        assert {ended(api, f"/v1/jobs/{id}")["status"] for id in jobs} == {"succeeded"}
        assert {own["id"] for own in api.every("/v1/datasets")} >= set(uploads)
        assert assert_whole(api) >= 2 + len(jobs) + len(uploads)
