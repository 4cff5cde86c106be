"""A real `fitserve serve` on a loopback socket."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest

from app.registry.store import Store
from app.settings import Settings

FITSERVE = Path(sys.executable).with_name("fitserve")
STORAGE = None
"""If set, it gives the settings of the database and the store that go with a folder."""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def environment(**settings):
    """This process's environment, with only the given FITSERVE_ settings."""
    kept = {key: value for key, value in os.environ.items() if not key.startswith("FITSERVE_")}
    return kept | {f"FITSERVE_{key.upper()}": str(value) for key, value in settings.items()}


def run(*arguments, **settings):
    """The result of a `fitserve` command."""
    command, variables = [FITSERVE, *map(str, arguments)], environment(**settings)
    return subprocess.run(
        command, env=variables, capture_output=True, text=True, timeout=170, check=False
    )


def require(present, what):
    """Skip a test that lacks something, except in CI, which has everything."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this test needs {what}")


def eventually(condition, seconds=90, pause=0.05):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(pause)
    return value


class Process:
    """A `fitserve` command that keeps running. It can be stopped and started again
    on its folder."""

    def __init__(self, folder, *arguments, program=FITSERVE, variables=(), **settings):
        self.folder, self.variables = Path(folder), dict(variables)
        self.command, self.log_file = [program, *arguments], self.folder / "log"
        self.settings = {
            "data_dir": self.folder,
            **(STORAGE(self.folder) if STORAGE else {}),
            **settings,
        }

    def start(self):
        self.folder.mkdir(exist_ok=True)
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                env=environment(**self.settings) | self.variables,
                cwd=self.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        eventually(self._is_ready, pause=0.02)
        return self

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(40)
        finally:
            self.process.kill()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    @property
    def log(self):
        return self.log_file.read_text()

    @property
    def store(self):
        return Store(Settings(**self.settings).store)

    def assert_no_fault(self):
        assert [line for line in self.log.splitlines() if "traceback" in line.lower()] == []

    def kill(self):
        """`kill -9` for the server and everything that it started."""
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def stored(self):
        """The key of every object in the store."""
        root = self.folder / "store"
        files = (str(path.relative_to(root)) for path in root.rglob("*") if path.is_file())
        return {*files, *self.store.listing()} - {"owner"}


class Worker(Process):
    def __init__(self, folder, **settings):
        super().__init__(folder, "worker", **settings)
        self.log_file = self.folder / "worker-log"

    def start(self):
        self.log_file.unlink(missing_ok=True)
        return super().start()

    def _is_ready(self):
        assert self.process.poll() is None, self.log
        return "The worker is ready" in self.log


class Server(Process, httpx.Client):
    """`fitserve serve`, and a client for it."""

    def __init__(self, folder, *arguments, **settings):
        self.port = free_port()
        Process.__init__(self, folder, "serve", "--port", str(self.port), *arguments, **settings)
        url = f"http://127.0.0.1:{self.port}"
        httpx.Client.__init__(self, base_url=url, timeout=180, trust_env=False)

    def __exit__(self, *_):
        self.stop()
        self.close()

    def ok(self, method, path, status=200, **request):
        """The JSON of a reply that must have this status."""
        reply = self.request(method, path, **request)
        assert reply.status_code == status, reply.text
        return reply.json() if reply.content else None

    def every(self, path):
        """The items of all the pages of a list."""
        page = self.ok("GET", path)
        return page["items"] + (self.every(page["next"]) if page["next"] else [])

    def metrics(self):
        lines = (line for line in self.get("/metrics").text.splitlines() if line[0] != "#")
        return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines)}

    def upload(self, content, **options):
        return self.ok("POST", "/v1/datasets", 201, content=content, params=options)

    def fit(self, name, estimator, **data):
        body = {"estimator": estimator, **data}
        return self.ok("POST", f"/v1/models/{name}/fit?wait=170", 201, json=body)

    def ask(self, ref, action="predict", **data):
        return self.ok("POST", f"/v1/models/{ref}/{action}", json=data)

    def _is_ready(self):
        assert self.process.poll() is None, self.log
        try:
            return self.get("/health/ready").is_success
        except httpx.TransportError:
            return False


def spec(kind, **params):
    return {"type": kind, "params": params}


def pipeline(*steps):
    return spec("Pipeline", steps=list(steps))


def assert_problem(reply, status, *words):
    """The reply is a problem document of this status, whose detail holds every word."""
    assert reply.status_code == status, reply.text
    assert reply.headers["content-type"] == "application/problem+json"
    problem = reply.json()
    assert problem.keys() == {"status", "title", "detail", "code"}
    assert problem["status"] == status
    assert [word for word in words if word not in problem["detail"]] == [], problem["detail"]
    return problem
