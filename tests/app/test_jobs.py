"""Jobs: progress, cancelling, repeats, limits and crashes."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.samples import blobs
from tests.server import Server, Worker, assert_problem, eventually, spec

SMALL = {"estimator": spec("GaussianNB"), "X": [[0], [1], [8], [9]], "y": [0, 0, 1, 1]}


def start_long_fit(server, name, **params):
    """A fit of a few seconds, or of far longer with a larger C."""
    X, y = blobs(30_000, 8, 2, spread=3)
    dataset = server.upload(
        "".join(",".join(map(str, [b, *a])) + "\n" for a, b in zip(X.round(4), y, strict=True))
    )
    body = {"estimator": spec("SVC", **params), "dataset": dataset["id"], "target": "x0"}
    reply = server.post(f"/v1/models/{name}/fit?wait=0", json=body)
    assert reply.status_code == 202, reply.text
    assert reply.headers["location"] == f"/v1/jobs/{reply.json()['id']}"
    return reply.headers["location"], dataset


def once(server, job, holds):
    """The job, as soon as something holds of it."""
    return eventually(lambda: holds(found := server.ok("GET", job)) and found)


def under_way(job):
    return job["progress"] > 0.01


def ended(job):
    return job["ended_at"]


def busy_child(server):
    children = psutil.Process(server.process.pid).children(recursive=True)
    return max(children, key=lambda child: child.cpu_percent(0.2))


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_cancelled_job_stops_and_leaves_nothing(server, name):
    job, dataset = start_long_fit(server, name, C=1e6)
    assert once(server, job, under_way)["status"] == "running"
    child = busy_child(server)
    assert child.nice() == 19
    for needed in (job, f"/v1/datasets/{dataset['id']}", f"/v1/models/{name}"):
        assert_problem(server.delete(needed), 409, "cancel")
    server.fit(f"{name}-quick", **SMALL)

    assert server.ok("POST", f"{job}/cancel")["status"] == "cancelled"
    eventually(lambda: is_gone(child), 15)
    assert_problem(server.get(f"/v1/models/{name}"), 404)
    assert [key for key in server.stored() if job.rpartition("/")[2] in key] == []
    server.ok("DELETE", job, 204)
    assert_problem(server.get(job), 404)
    assert server.fit(name, **SMALL)["version"] == 1


def test_a_job_whose_process_is_killed_fails_alone(server, name):
    job, _ = start_long_fit(server, name, C=1e6)
    once(server, job, under_way)
    busy_child(server).kill()
    assert "killed" in once(server, job, ended)["error"]["detail"]
    assert server.fit(name, **SMALL)["version"] == 1


def test_a_repeated_key_fits_once(server, name):
    def post(body, path=f"/v1/models/{name}/fit"):
        return server.post(path, json=body, headers={"Idempotency-Key": name})

    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(post, [SMALL, dict(reversed(SMALL.items()))] * 3))
    assert {(reply.status_code, reply.text) for reply in replies} == {(201, post(SMALL).text)}
    assert len(server.ok("GET", f"/v1/models/{name}/versions")["items"]) == 1
    assert_problem(post(SMALL | {"y": [1, 1, 0, 0]}), 422, "Idempotency-Key")
    assert_problem(post(SMALL, "/v1/models/another/fit"), 422, "Idempotency-Key")


def test_inline_data_is_deleted_when_its_job_ends(server, name):
    job = server.post(f"/v1/models/{name}/fit?wait=0", json=SMALL)
    path = f"/v1/jobs/{server.ok('GET', '/v1/jobs?limit=1')['items'][0]['id']}"
    done = once(server, path, ended)
    assert job.status_code in (201, 202)
    assert (done["status"], done["progress"], done["result"]["version"]) == ("succeeded", 1, 1)
    eventually(lambda: not any(key.startswith("requests/") for key in server.stored()), 5)
    assert_problem(server.post(f"{path}/cancel"), 409, "succeeded")


@pytest.mark.parametrize(
    ("send", "stop"),
    [pytest.param(os.kill, signal.SIGKILL, marks=pytest.mark.once), (os.killpg, signal.SIGTERM)],
)
def test_after_a_stop_in_the_middle_of_a_fit_the_job_finishes_as_one_version(tmp_path, send, stop):
    with Server(tmp_path) as server:
        X, y = blobs()
        server.fit("earlier", spec("SVC"), X=X.tolist(), y=y.tolist())
        server.ok("PUT", "/v1/models/earlier/aliases/prod", json={"version": 1})
        before = server.ask("earlier@prod", X=X.tolist(), include=["decision_scores"])
        job, _ = start_long_fit(server, "long", C=5)
        assert once(server, job, under_way)["status"] == "running"
        children = psutil.Process(server.process.pid).children(recursive=True)

        send(server.process.pid, stop)
        server.process.wait(30)
        eventually(lambda: all(map(is_gone, children)), 10)
        assert len([key for key in server.stored() if key.startswith("models/")]) == 1
        server.start()

        assert server.ask("earlier@prod", X=X.tolist(), include=["decision_scores"]) == before
        assert once(server, job, ended)["status"] == "succeeded"
        assert [v["version"] for v in server.ok("GET", "/v1/models/long/versions")["items"]] == [1]
        assert len(server.ask("long", X=[[0] * 8])["predictions"]) == 1
    server.assert_no_fault()


def test_a_waiting_call_gets_its_job_when_the_service_stops(tmp_path):
    with Server(tmp_path, run_jobs=False) as server, ThreadPoolExecutor() as pool:
        waiting = pool.submit(server.post, "/v1/models/m/fit?wait=100", json=SMALL)
        (job,) = eventually(lambda: server.ok("GET", "/v1/jobs")["items"])
        server.stop()
        assert (waiting.result().status_code, waiting.result().json()["id"]) == (202, job["id"])


@pytest.mark.once
def test_a_job_past_its_time_or_memory_fails_by_the_limits_name(tmp_path):
    with Server(tmp_path, job_seconds=12, job_memory_mb=1500) as server:
        job, _ = start_long_fit(server, "slow", C=1e6)
        wide = {
            "shape": [400, 10**6],
            "indptr": list(range(401)),
            "indices": [0] * 400,
            "data": [1] * 400,
        }
        body = {"estimator": spec("SelectKBest"), "X": wide, "y": list(range(200)) * 2}
        assert_problem(server.post("/v1/models/wide/fit", json=body), 413, "JOB_MEMORY_MB")
        assert "JOB_SECONDS" in once(server, job, ended)["error"]["detail"]
        server.fit("small", **SMALL)


def test_a_separate_worker_runs_what_the_server_queues_and_expires_old_records(tmp_path):
    with Server(tmp_path, run_jobs=False) as server:
        job, cancelled = (server.post("/v1/models/m/fit?wait=0.6", json=SMALL) for _ in range(2))
        assert job.json()["status"] == "queued"
        server.ok("POST", cancelled.headers["location"] + "/cancel")
        with Worker(tmp_path) as worker:
            assert once(server, job.headers["location"], ended)["status"] == "succeeded"
        assert worker.process.returncode == 0
        with Worker(tmp_path, job_retention_days=1e-9):
            eventually(lambda: not server.ok("GET", "/v1/jobs")["items"])
        assert server.ok("GET", "/v1/models/m")["version"] == 1


@pytest.mark.once
def test_a_small_fit_waits_neither_for_long_ones_nor_for_those_that_only_look_small(tmp_path):
    with Server(tmp_path, job_slots=1) as server:
        jobs = [start_long_fit(server, f"long-{n}", C=1e6)[0] for n in range(2)]
        X, y = blobs(400, 4, 2, spread=3)
        endless = spec(
            "SequentialFeatureSelector",
            estimator=spec("RandomForestClassifier", n_estimators=20_000),
            cv=100,
        )
        body = {"estimator": endless, "X": X.tolist(), "y": y.tolist()}
        jobs.append(server.post("/v1/models/sly/fit?wait=0", json=body).headers["location"])
        once(server, jobs[2], lambda job: job["status"] == "running")
        assert server.fit("small", **SMALL)["version"] == 1
        assert [server.ok("GET", job)["status"] for job in jobs] == ["running", "queued", "queued"]
        for job in jobs[:2]:
            server.ok("POST", f"{job}/cancel")
        once(server, jobs[2], lambda job: job["status"] == "running")
