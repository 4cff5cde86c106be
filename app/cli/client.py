"""The commands' way to the API."""

import os
import re
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import httpx

from app.cli import display
from app.cli.options import INTERRUPTED, MISUSED, REFUSED, UNREACHABLE, fail

_PATIENCE_SECONDS = 60


class Refusal(Exception):
    """The server's error."""

    def __init__(self, reply: httpx.Response) -> None:
        self.status, detail = reply.status_code, f"{reply.status_code} {reply.reason_phrase}"
        with suppress(ValueError, KeyError, TypeError):
            detail = reply.json()["detail"]
        advice = " Give it with --key, or in FITSERVE_KEY." if self.status == 401 else ""
        super().__init__(re.sub(r"\?(\w+=)", r"--read \1", str(detail)) + advice)


class Client:
    """Calls one server."""

    def __init__(self, http: httpx.Client) -> None:
        self._http = http

    def send(self, method: str, path: str, **request: Any) -> httpx.Response:
        """A reply that is a success."""
        if not (reply := self._http.request(method, path, **request)).is_success:
            raise Refusal(reply)
        return reply

    def call(self, method: str, path: str, **request: Any) -> Any:
        """The JSON of such a reply."""
        return self.send(method, path, **request).json()

    def every(self, path: str) -> list[Any]:
        """The items of all the pages of a list."""
        page = self.call("GET", path, params={"limit": 1000})
        items: list[Any] = page["items"]
        while page["next"]:
            items += (page := self.call("GET", page["next"]))["items"]
        return items

    @contextmanager
    def uploaded(self, path: Path, options: list[tuple[str, str]]) -> Iterator[Any]:
        """A file as a data set, which is deleted after the block."""
        with path.open("rb") as file:
            query = [("filename", path.name), *options]
            dataset = self.call("POST", "/v1/datasets", params=query, content=streamed(file))
        display.warn(dataset["warnings"])
        try:
            yield dataset
        finally:
            with suppress(httpx.TransportError):
                self._http.delete(f"/v1/datasets/{dataset['id']}")

    def run_job(self, path: str, title: str, **request: Any) -> Any:
        """A job's result. Ctrl-C cancels the job, and a restart of the server is waited out."""
        interrupts: list[Any] = []
        # Held back until the job's id is known, as without it nothing could be cancelled.
        before = signal.signal(
            signal.SIGINT, lambda *_: interrupts.append(signal.signal(signal.SIGINT, before))
        )
        try:
            reply = self.send("POST", path, params={"wait": 0.5}, **request)
        finally:
            signal.signal(signal.SIGINT, before)
        if reply.status_code != 202:
            return reply.json()
        job, answered = reply.json(), time.monotonic()
        try:
            with display.progress(title, 1) as show:
                while job["ended_at"] is None:
                    if interrupts:
                        raise KeyboardInterrupt
                    time.sleep(0.15)
                    try:
                        job, answered = self.call("GET", f"/v1/jobs/{job['id']}"), time.monotonic()
                    except (httpx.TransportError, Refusal) as error:
                        if (
                            getattr(error, "status", 503) < 500
                            or time.monotonic() - answered > _PATIENCE_SECONDS
                        ):
                            raise
                    show(job["progress"])
        except KeyboardInterrupt:
            with suppress(Refusal):
                self.send("POST", f"/v1/jobs/{job['id']}/cancel")
                fail(f"Cancelled job {job['id']}.", INTERRUPTED)
            fail(f"Job {job['id']} had already ended.", INTERRUPTED)
        if job["status"] != "succeeded":
            fail(
                job["error"]["detail"] if job["error"] else f"Job {job['id']} was cancelled.",
                REFUSED,
            )
        return job["result"]


@contextmanager
def connect(url: str, key: str | None) -> Iterator[Client]:
    """A client. An error in the block ends the command with its cause and its status."""
    if not key and _is_local(url):
        key = os.environ.get("FITSERVE_ADMIN_KEYS", "").partition(",")[0].strip()
    if key and not (key.isascii() and key.isprintable()):
        fail("A key has only ASCII letters, digits and signs.", MISUSED)
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        with httpx.Client(
            base_url=url,
            headers=headers,
            timeout=httpx.Timeout(3600, connect=10),
            verify=not url.startswith("http:"),  # which spares loading certificates
            trust_env=not _is_local(url),
        ) as http:
            yield Client(http)
    except Refusal as refusal:
        fail(str(refusal), REFUSED)
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        fail(f"--url must be like http://host:8000; got {url!r}.", MISUSED)
    except httpx.TransportError as error:
        fail(f"No answer from {url}: {error}. Start `fitserve serve`, or give --url.", UNREACHABLE)
    except BrokenPipeError:
        raise
    except OSError as error:
        fail(str(error), REFUSED)


def model_path(ref: str, *rest: str) -> str:
    """The path of a model, or of something under it."""
    return "/".join(["/v1/models", *(quote(part, safe="@") for part in (ref, *rest))])


def streamed(file: IO[bytes]) -> Iterator[bytes]:
    """A file's bytes, with a bar."""
    with display.progress("Uploading", os.fstat(file.fileno()).st_size) as show:
        sent = 0
        while part := file.read(2**20):
            yield part
            show(sent := sent + len(part))


def _is_local(url: str) -> bool:
    """Only such a server gets this machine's own admin key."""
    return bool(re.fullmatch(r"https?://(127\.0\.0\.1|localhost)(:\d+)?/?", url))
