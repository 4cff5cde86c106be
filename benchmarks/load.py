"""Starts a peer's server, and puts a server under load."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import psutil

from tests.server import Process, Server, environment, eventually, free_port


class Load(NamedTuple):
    per_second: float
    p99: float


@contextmanager
def peer_server(
    module: str, model: Path, path: str = "/predict", python: Path | str = sys.executable
) -> Iterator[str]:
    port = free_port()
    url = f"http://127.0.0.1:{port}{path}"
    command = [
        python,
        "-m",
        "uvicorn",
        f"benchmarks.{module}:app",
        f"--port={port}",
        "--log-level=warning",
    ]

    def answers() -> bool:
        with suppress(httpx.TransportError):
            return bool(httpx.get(url, trust_env=False).status_code)
        return False

    with subprocess.Popen(command, env=environment() | {"PEER_MODEL": str(model)}) as process:
        try:
            eventually(answers)
            yield url
        finally:
            process.terminate()


@contextmanager
def guarded_server() -> Iterator[Server]:
    """A server with keys, as a shared one has. `wrk` sends its predict key."""
    keys = {"admin_keys": "admin-key", "predict_keys": "asking-key"}
    with tempfile.TemporaryDirectory() as name, Server(Path(name), **keys) as server:
        server.headers["Authorization"] = "Bearer admin-key"
        yield server


def settle(server: Process) -> None:
    """Wait until the job processes have warmed up."""
    children = psutil.Process(server.process.pid).children
    eventually(lambda: sum(child.cpu_percent(0.3) for child in children(recursive=True)) < 5)


def wrk(
    folder: Path, url: str, body: bytes, media_type: str, seconds: int = 4, choices: int = 0
) -> Load:
    """With `choices`, each request puts a random number below that in the URL's `%d`."""
    (folder / "body").write_bytes(body)
    script = (
        'wrk.method = "POST"\nwrk.body = io.open("body", "rb"):read("*a")\n'
        f'wrk.headers["Content-Type"] = "{media_type}"\nwrk.headers["Accept"] = "{media_type}"\n'
        'wrk.headers["Authorization"] = "Bearer asking-key"\n'
    )
    if choices:
        path = f"wrk.path:format(math.random(0, {choices - 1}))"
        script += f"request = function() return wrk.format(nil, {path}) end"
    (folder / "post.lua").write_text(script)
    command = [
        "wrk",
        "-t1",
        "-c16",
        f"-d{seconds}s",
        "--latency",
        "--timeout=30s",
        "-s",
        "post.lua",
        url,
    ]
    output = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    found = re.search(r"99%\s+([\d.]+)(us|ms|s).*Requests/sec:\s+([\d.]+)", output, re.DOTALL)
    if not found or "Non-2xx" in output or "Socket errors" in output:
        raise SystemExit(f"Some requests failed:\n{output}")
    time.sleep(0.5)  # the server is still answering the connections that wrk left
    return Load(float(found[3]), float(found[1]) * {"us": 1e-6, "ms": 1e-3, "s": 1}[found[2]])


def timed(call: Any, *args: Any, **kwargs: Any) -> float:
    started = time.perf_counter()
    call(*args, **kwargs)
    return time.perf_counter() - started
