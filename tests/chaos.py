"""Clients that write while the server is killed, and the audit of what they were told."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.server import eventually, spec

_BATCH = {"X": [[0], [1], [8], [9]], "y": [0, 0, 1, 1]}


class Writer:
    """It owns some names. A write whose reply was lost may have happened or not."""

    def __init__(self, server, number, seed):
        self.server, self.name, self.random = server, f"w{number}", random.Random(seed + number)
        self.versions = {}  # each acknowledged version, and the label that only it predicts
        self.datasets, self.gone = set(), set()
        self.alias = {None}  # what it may stand for
        self.pending, self.batches, self.turn, self.acknowledged = None, 0, 0, Counter()

    def run(self):
        """Write until the server is gone."""
        try:
            while True:
                self.finish_batch()
                self.turn += 1
                self.random.choice(
                    [
                        self.fit,
                        self.fit,
                        self.learn,
                        self.learn,
                        self.move,
                        self.delete,
                        self.upload,
                    ]
                )()
        except httpx.TransportError:
            pass

    def send(self, kind, method, path, status, **request):
        reply = self.server.ok(method, path, status, **request)
        self.acknowledged[kind] += 1
        return reply

    def fit(self):
        body = {"estimator": spec("GaussianNB"), "X": _BATCH["X"], "y": [self.turn] * 2 + [-1] * 2}
        version = self.send("fits", "POST", f"/v1/models/{self.name}/fit?wait=170", 201, json=body)[
            "version"
        ]
        assert version not in self.versions
        assert f"/v1/models/{self.name}@{version}" not in self.gone
        self.versions[version] = self.turn

    def learn(self):
        self.pending = f"{self.name}-{self.turn}"
        self.finish_batch()

    def finish_batch(self):
        """A batch is sent again, with its key, until it is acknowledged."""
        body = {"estimator": spec("GaussianNB"), "classes": [0, 1], "keep": 2, **_BATCH}
        while self.pending:
            key = {"Idempotency-Key": self.pending}
            reply = self.server.post(
                "/v1/models/online/partial_fit?wait=170", json=body, headers=key
            )
            if "interrupted" not in reply.text:  # which frees the key, and adds nothing
                assert reply.status_code == 201, reply.text
                self.pending, self.batches = None, self.batches + 1
                self.acknowledged["batches"] += 1

    def move(self):
        if self.versions:
            self.alias.add(version := self.random.choice(sorted(self.versions)))
            self.send(
                "alias moves",
                "PUT",
                f"/v1/models/{self.name}/aliases/prod",
                200,
                json={"version": version},
            )
            self.alias = {version}

    def delete(self):
        for held, spared, prefix in (
            (self.versions, self.alias, f"/v1/models/{self.name}@"),
            (self.datasets, (), "/v1/datasets/"),
        ):
            if free := sorted(set(held) - set(spared)):
                chosen = self.random.choice(free)
                (held.pop if held is self.versions else held.remove)(chosen)
                self.send("deletions", "DELETE", f"{prefix}{chosen}", 204)
                self.gone.add(f"{prefix}{chosen}")

    def upload(self):
        self.datasets.add(
            self.send("uploads", "POST", "/v1/datasets", 201, content="a,b\n1,2\n3,4\n")["id"]
        )

    def audit(self):
        server = self.server
        for version, label in self.versions.items():
            assert server.ask(f"{self.name}@{version}", X=[[0]])["predictions"] == [label]
        assert server.get(f"/v1/models/{self.name}@prod").json().get("version") in self.alias
        for id in self.datasets:
            server.ok("GET", f"/v1/datasets/{id}")
        assert [path for path in self.gone if server.get(path).status_code != 404] == []


def kill_and_audit(server, kills, seed=0):
    """Kill a running server that often, and return how many writes of each kind it acknowledged.

    It must have a short `sweep_seconds`.
    """
    writers, rng = [Writer(server, number, seed) for number in range(4)], random.Random(seed)
    with ThreadPoolExecutor(len(writers)) as pool:
        for _ in range(kills):
            before = sum(writer.acknowledged.total() for writer in writers)
            running = [pool.submit(writer.run) for writer in writers]
            if rng.random() < 0.9:  # otherwise it is killed while it recovers
                eventually(
                    lambda b=before: sum(w.acknowledged.total() for w in writers) > b + 4,
                    pause=0.01,
                )
            time.sleep(rng.uniform(0, 0.5))
            server.kill()
            for each in running:
                each.result()
            server.start()
    for writer in writers:
        writer.finish_batch()
    eventually(lambda: all(job["ended_at"] for job in server.every("/v1/jobs")))
    for writer in writers:
        writer.audit()
    batches = sum(writer.batches for writer in writers)
    assert server.ok("GET", "/v1/models/online")["rows"] == 4 * batches
    assert (
        server.ok("GET", "/v1/models/online/attributes/class_count_")["value"] == [2 * batches] * 2
    )
    whole = assert_whole(server)
    eventually(lambda: len(server.stored()) == whole, 30)
    return sum((writer.acknowledged for writer in writers), Counter())


def assert_whole(server):
    """Every version that is listed answers and every data set opens. Returns how many there are."""
    names = [model["model"] for model in server.every("/v1/models")]
    versions = [own for name in names for own in server.every(f"/v1/models/{name}/versions")]
    for own in versions:
        assert server.ask(f"{own['model']}@{own['version']}", X=[[0]])["version"] == own["version"]
    datasets = server.every("/v1/datasets")
    for own in datasets:
        assert server.ok("GET", f"/v1/datasets/{own['id']}/rows")["rows"] == [[1, 2], [3, 4]]
    return len(versions) + len(datasets)
