"""Each limit, just under it and far over it, on a server whose memory is capped."""

import socket
import time
from contextlib import ExitStack, closing

import psutil
import pytest

from tests.server import Server, assert_problem, eventually, pipeline, spec

pytestmark = pytest.mark.once

LIMITS = {
    "max_body_mb": 2,
    "max_upload_mb": 3,
    "max_buffered_mb": 3,
    "max_json_values": 100_000,
    "max_nesting": 12,
    "max_estimators": 20,
    "max_cells": 60_000,
    "max_reply_cells": 1000,
    "max_columns": 500,
    "max_classes": 10,
    "max_grid": 6,
    "model_cache_mb": 0.1,
    "client_seconds": 1,
}
MEGABYTE = 2**20
ROWS = {"X": [[n % 2, n] for n in range(20)], "y": [0, 1] * 10}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("small"), **LIMITS) as server:
        server.fit("m", spec("MinMaxScaler"), X=[[0], [1]])
        process = psutil.Process(server.process.pid)
        process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + 600 * MEGABYTE, -1))
        yield server
    server.assert_no_fault()


def padded(size):
    return b'{"X": [[1]]}'.ljust(size)


def nested(depth):
    return pipeline(nested(depth - 1)) if depth else spec("GaussianNB")


def fit(estimator, **data):
    return "/v1/models/f/fit?wait=170", {"json": {"estimator": estimator, **(data or ROWS)}}


def transform(**request):
    return "/v1/models/m/transform", request


def one_hot(rows, columns):
    return {
        "shape": [rows, columns],
        "indptr": [*range(rows + 1)],
        "indices": [0] * rows,
        "data": [1] * rows,
    }


def stream(count):
    return (b"1\n" * (MEGABYTE // 2) for _ in range(count))


CASES = [
    ("MAX_BODY_MB", lambda n: transform(content=padded(n)), 2 * MEGABYTE, 50 * MEGABYTE),
    (
        "MAX_UPLOAD_MB",
        lambda n: ("/v1/datasets", {"content": b"a\n" + (b"x" * 1022 + b"\n") * n}),
        3072,
        50_000,
    ),
    (
        "MAX_JSON_VALUES",
        lambda n: fit(spec("MinMaxScaler"), X=[[0] * 49] * n, sample_weight=[1] * n),
        1200,
        9000,
    ),
    ("MAX_NESTING", lambda n: fit(nested(n)), 3, 100),
    ("MAX_NESTING", lambda n: fit(nested(n)), 3, 4),
    ("MAX_ESTIMATORS", lambda n: fit(pipeline(*[spec("MinMaxScaler")] * n)), 19, 5000),
    ("MAX_CELLS", lambda n: fit(spec("MinMaxScaler"), X=one_hot(n, 500)), 120, 20_000),
    ("MAX_REPLY_CELLS", lambda n: transform(json={"X": [[0]] * n}), 1000, 40_000),
    ("MAX_COLUMNS", lambda n: fit(spec("MinMaxScaler"), X=one_hot(2, n)), 500, 10**12),
    (
        "MAX_CLASSES",
        lambda n: fit(spec("GaussianNB"), X=[[0], [1]] * n, y=[*range(n)] * 2),
        10,
        10_000,
    ),
    (
        "MAX_GRID",
        lambda n: fit(
            spec("GridSearchCV", estimator=spec("SVC"), param_grid={"C": [1] * n, "tol": [0.1] * n})
        ),
        2,
        20_000,
    ),
]


@pytest.mark.parametrize(
    ("setting", "request_of", "under", "over"), CASES, ids=[c[0] for c in CASES]
)
def test_under_a_limit_it_works_and_past_it_the_limit_is_named(
    small, setting, request_of, under, over
):
    path, request = request_of(over)
    assert_problem(
        small.post(path, **request), 422 if "NESTING" in setting else 413, f"FITSERVE_{setting}"
    )
    path, request = request_of(under)
    assert (reply := small.post(path, **request)).is_success, reply.text


def test_a_body_that_does_not_state_its_length_is_cut_off(small):
    assert_problem(small.post("/v1/models/m/fit", content=stream(700)), 413, "MAX_BODY_MB")
    for path in ("/v1/datasets", "/v1/models/m/import"):
        assert_problem(small.post(path, content=stream(20)), 413, "MAX_UPLOAD_MB")


def connect(server, sent=b""):
    client = socket.create_connection(("127.0.0.1", server.port), timeout=20)
    client.sendall(sent)
    return closing(client)


def head(length, path=b"/v1/models/m/transform"):
    return b"POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % (path, length)


def test_large_bodies_together_get_a_503_while_small_ones_pass(small):
    body = padded(2 * MEGABYTE)
    with connect(small, head(len(body)) + body[:-1]) as first:
        time.sleep(0.2)
        reply = small.post("/v1/models/m/transform", content=body)
        assert small.ask("m", "transform", X=[[1]])["X"] == [[1]]
        first.sendall(b" ")
        assert first.recv(999).startswith(b"HTTP/1.1 200")
    assert_problem(reply, 503, "MAX_BUFFERED_MB")
    assert small.post("/v1/models/m/transform", content=body).is_success


def test_stalled_clients_are_cut_off_and_hold_nobody_up(small):
    with ExitStack() as stack:
        starts = [b"", b"POST /v1/mod", head(99) + b"{", head(10**6, b"/v1/datasets") + b"a,b"] * 50
        stalled = [stack.enter_context(connect(small, start)) for start in starts]
        assert small.ask("m", "transform", X=[[1]])["X"] == [[1]]
        for client in stalled:
            reply = client.recv(999)
            assert reply.startswith(b"HTTP/1.1 408")
            assert b"FITSERVE_CLIENT_SECONDS" in reply


@pytest.mark.parametrize(("step", "status"), [(1, b"408"), (2000, b"200")])
def test_a_drip_is_cut_off_but_a_slow_line_is_not(small, step, status):
    body = padded(14 * 2000)
    with connect(small, head(len(body))) as client:
        client.settimeout(0.25)
        for at in range(0, len(body), step):
            client.sendall(body[at : at + step])
            try:
                reply = client.recv(999)
                break
            except TimeoutError:
                assert at < 60 * step
        else:
            client.settimeout(20)
            reply = client.recv(999)
    assert reply.split()[1] == status


def test_a_client_that_does_not_read_is_cut_off(small):
    def is_open():
        connections = psutil.Process(small.process.pid).net_connections()
        return any(own.raddr == client.getsockname() for own in connections)

    with connect(small, b"GET /openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n" * 100) as client:
        eventually(is_open)
        eventually(lambda: not is_open(), 30)


def test_an_offer_of_http2_is_declined_and_the_body_is_read(small):
    offer = b"Connection: Upgrade\r\nUpgrade: h2c\r\n\r\n"
    with connect(small) as client:
        for _ in range(2):
            client.sendall(head(12).removesuffix(b"\r\n") + offer + padded(12))
            assert client.recv(999).endswith(b'"X":[[1.0]]}')


def test_headers_without_end_are_cut_off(small):
    with connect(small, b"GET / HTTP/1.1\r\nX: ") as client, pytest.raises(ConnectionError):
        client.sendall(b"x" * 200 * MEGABYTE)


def test_the_cache_keeps_to_its_size_and_every_model_answers(small):
    for number in range(12):
        small.fit(f"c{number}", spec("MinMaxScaler"), X=[[0], [number + 1]])
    for number in [*range(12)] * 2:
        assert small.ask(f"c{number}", "transform", X=[[number + 1]])["X"] == [[1]]
    seen = small.metrics()
    assert 0 < seen["fitserve_cache_bytes"] <= 0.1 * MEGABYTE
    assert seen["fitserve_cache_evictions_total"] >= 12


def test_a_full_queue_gives_a_503_and_keeps_nothing(tmp_path):
    with Server(tmp_path, max_queue=3, run_jobs=False) as server:
        body = {"json": {"estimator": spec("GaussianNB"), **ROWS}}
        replies = [server.post("/v1/models/m/fit?wait=0", **body) for _ in range(30)]
        assert [reply.status_code for reply in replies] == [202] * 3 + [503] * 27
        assert_problem(replies[-1], 503, "MAX_QUEUE")
        assert (replies[-1].headers["retry-after"], len(server.stored())) == ("1", 3)
        assert server.metrics()['fitserve_queue_jobs{status="queued"}'] == 3
        server.ok("POST", replies[0].headers["location"] + "/cancel")
        server.ok("POST", "/v1/models/m/fit?wait=0", 202, **body)
