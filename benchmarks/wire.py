"""Each HTTP interface's requests and replies, and a client that adds little to their time."""

import json
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from app.tables.replies import ARROW, JSON, jsonable, to_json, to_table


class Refused(Exception):
    """The service has said why it does not take a request."""


def as_rows(X: Any) -> Any:
    """A matrix, or documents, as the inline `X`."""
    return X if isinstance(X, list) else jsonable(X.reshape(len(X), -1))


def as_table(X: Any, media_type: str) -> bytes:
    if isinstance(X, list):
        return to_table({"text": np.array(X, object)}, media_type)
    return to_table({f"x{j}": column for j, column in enumerate(as_rows(X).T)}, media_type)


def as_tensor(X: Any) -> bytes:
    cells = np.reshape(X, (len(X), -1))
    kind = {"f": "FP64", "i": "INT64", "U": "BYTES"}[cells.dtype.kind]
    tensor = {"name": "X", "shape": cells.shape, "datatype": kind, "data": jsonable(cells.ravel())}
    return to_json({"inputs": [tensor]})


def answer(content: bytes, media_type: str) -> Any:
    """The predictions or the transformed rows of any reply, as a dense matrix."""
    if media_type == ARROW:
        return np.column_stack(pa.ipc.open_stream(content).read_all().columns)
    document = json.loads(content)
    if "outputs" in document:
        (tensor,) = document["outputs"]
        return np.array(tensor["data"], float).reshape(tensor["shape"][0], -1)
    found = document.get("predictions") or document["X"]
    if isinstance(found, dict):
        parts = (found["data"], found["indices"], found["indptr"])
        return sp.csr_array(parts, found["shape"]).toarray()
    return np.array(found, float).reshape(len(found), -1)


@contextmanager
def asking(url: str, body: bytes, media_type: str = JSON) -> Iterator[Callable[[], bytes]]:
    """A call that posts the body over one connection, and gives the reply's."""
    address = urlsplit(url)
    request = (
        f"POST {address.path} HTTP/1.1\r\nHost: {address.netloc}\r\n"
        f"Authorization: Bearer asking-key\r\nContent-Type: {media_type}\r\n"
        f"Accept: {media_type}\r\nContent-Length: {len(body)}\r\n\r\n"
    ).encode() + body

    def ask() -> bytes:
        connection.sendall(request)
        status, length = int(replies.readline().split()[1]), 0
        while line := replies.readline().strip():
            if line.startswith(b"content-length:"):
                length = int(line.partition(b":")[2])
        content = replies.read(length)
        if status in (400, 422):
            problem = json.loads(content)
            raise Refused(problem.get("detail") or problem["error"])
        if status != 200:
            raise SystemExit(f"{address.path} gave {status}: {content.decode()}")
        return content

    with (
        socket.create_connection((address.hostname, address.port), 180) as connection,
        connection.makefile("rb") as replies,
    ):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield ask
