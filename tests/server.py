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


class Server(httpx.Client):
    """The process, and a client for it. It can be stopped and started again on its folder."""

    def __init__(self, folder, *arguments, program=FITSERVE, **settings):
        self.folder, self.port = Path(folder), free_port()
        super().__init__(base_url=f"http://127.0.0.1:{self.port}", timeout=180, trust_env=False)
        self.command = [
            program,
            "serve",
            "--port",
            str(self.port),
            "--data-dir",
            folder,
            *arguments,
        ]
        self.settings = settings

    def start(self):
        self.folder.mkdir(exist_ok=True)
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                env=environment(**self.settings),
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
        self.close()

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def all_settings(self):
        return {"data_dir": self.folder, **self.settings}

    @property
    def store(self):
        return Store(Settings(**self.all_settings).store)

    def assert_no_fault(self):
        assert [line for line in self.log.splitlines() if "traceback" in line.lower()] == []

    def kill(self):
        """`kill -9` for the server and everything that it started."""
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def stored(self):
        """The key of every object in the store."""
        root = self.folder / "store"
        return {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()} - {
            "owner"
        }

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
