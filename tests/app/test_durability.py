"""Nothing that was acknowledged is lost: kills, a full disk, backups, and what is swept."""

import os
import socket
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.chaos import Writer, assert_whole, kill_and_audit
from tests.server import Server, assert_problem, eventually, require, run, spec

SMALL = {"X": [[0], [1], [8], [9]], "y": [0, 0, 1, 1]}


@pytest.mark.once
def test_kills_lose_no_acknowledged_write_and_leave_no_half_made_one(tmp_path):
    with Server(tmp_path, sweep_seconds=2) as server:
        assert kill_and_audit(server, kills=3).total() > 10
    server.assert_no_fault()


def test_a_request_under_way_is_finished_after_sigterm(tmp_path):
    with (
        Server(tmp_path) as server,
        closing(socket.create_connection(("127.0.0.1", server.port))) as client,
    ):
        client.sendall(
            b"POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 12\r\n\r\na,b\n"
        )
        time.sleep(0.3)
        server.process.terminate()
        time.sleep(1)
        client.sendall(b"1,2\n3,4\n")
        assert client.recv(999).startswith(b"HTTP/1.1 201")
        server.process.wait(30)
        assert assert_whole(server.start()) == 1


@pytest.mark.once
def test_leftovers_are_swept_but_not_by_another_database(tmp_path):
    with Server(tmp_path, sweep_seconds=1) as server:
        server.fit("m", spec("GaussianNB"), **SMALL)
        server.upload("a,b\n1,2\n3,4\n")
        eventually(lambda: len(server.stored()) == 2)
        kept, store = server.stored() | {"models/notes.txt"}, tmp_path / "store"
        for key in (
            "models/notes.txt",
            f"models/{'0' * 32}-1.joblib",
            f"datasets/{'0' * 32}.parquet#1",
            f"requests/{'0' * 32}.json",
        ):
            (store / key).write_text("left")
        eventually(lambda: server.stored() == kept, 20)
    with Server(tmp_path / "other", sweep_seconds=0.2, store_url=store.as_uri()) as other:
        eventually(lambda: other.log.count("not swept") > 2, 20)
    assert server.stored() == kept


@pytest.fixture
def small_disk(tmp_path):
    command = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", tmp_path / "disk"]
    (tmp_path / "disk").mkdir()
    require(
        subprocess.run(command, capture_output=True, check=False).returncode == 0,
        "the right to mount a tmpfs",
    )
    yield tmp_path / "disk"
    subprocess.run(["umount", "--lazy", tmp_path / "disk"], check=True)


@pytest.mark.once
def test_a_full_disk_is_a_clear_error_and_the_rest_keeps_serving(small_disk):
    with Server(small_disk) as server:
        for name in ("warm", "cold"):
            server.fit(name, spec("GaussianNB"), **SMALL)
        server.ask("warm", X=[[0]])
        free = os.statvfs(small_disk)
        (small_disk / "filler").write_bytes(bytes(free.f_bavail * free.f_frsize))
        assert_problem(server.post("/v1/datasets", content="a,b\n1,2\n3,4\n"), 503, "disk is full")
        body = {"estimator": spec("GaussianNB"), **SMALL}
        assert_problem(server.post("/v1/models/warm/fit", json=body), 503, "disk is full")
        assert_problem(
            server.put("/v1/models/warm/aliases/prod", json={"version": 1}), 503, "disk is full"
        )
        server.store.check_writable()
        assert assert_whole(server) == 2
        (small_disk / "filler").unlink()
        assert server.fit("warm", **body)["version"] == 2


def test_a_backup_taken_under_writes_restores_whole(tmp_path):
    with Server(tmp_path / "live") as server, ThreadPoolExecutor() as pool:
        server.fit("kept", spec("GaussianNB"), **SMALL)
        server.ok("PUT", "/v1/models/kept/aliases/prod", json={"version": 1})
        server.fit("kept", spec("GaussianNB"), **SMALL)
        server.ok("DELETE", "/v1/models/kept@2", 204)
        writers = [Writer(server, number, 0) for number in range(3)]
        running = [pool.submit(writer.run) for writer in writers]
        eventually(lambda: all(writer.batches > 1 for writer in writers))
        batches = sum(writer.batches for writer in writers)
        result = run("backup", tmp_path / "all.zip", **server.settings)
        server.kill()
    assert (result.returncode, [each.result() for each in running]) == (0, [None] * 3), (
        result.stderr
    )
    assert (tmp_path / "all.zip").stat().st_mode & 0o077 == 0
    assert "in use" in run("restore", tmp_path / "all.zip", **server.settings).stderr

    copy = Server(tmp_path / "copy")
    assert (result := run("restore", tmp_path / "all.zip", **copy.settings)).returncode == 0, (
        result.stderr
    )
    with copy:
        eventually(lambda: {job["status"] for job in copy.every("/v1/jobs")} == {"succeeded"})
        assert_whole(copy)
        assert copy.ok("GET", "/v1/models/online")["rows"] >= 4 * batches
        assert copy.ask("kept@prod", X=[[9]])["predictions"] == [1]
        assert copy.fit("kept", spec("GaussianNB"), **SMALL)["version"] == 3


@pytest.mark.once
def test_a_backup_names_what_is_damaged_and_saves_the_rest(tmp_path):
    with Server(tmp_path / "live") as server:
        server.fit("lost", spec("GaussianNB"), **SMALL)
        (key,) = (key for key in server.stored() if key.startswith("models/"))
        server.fit("whole", spec("GaussianNB"), **SMALL)
        server.store.delete(key)
        assert_problem(server.post("/v1/models/lost/predict", json={"X": [[0]]}), 503, "missing")
        result = run("backup", tmp_path / "all.zip", **server.settings)
    assert (result.returncode, key in result.stderr) == (1, True)
    (tmp_path / "short.zip").write_bytes((tmp_path / "all.zip").read_bytes()[:-99])
    copy = Server(tmp_path / "copy")
    assert "not a whole backup" in run("restore", tmp_path / "short.zip", **copy.settings).stderr
    assert run("restore", tmp_path / "all.zip", **copy.settings).returncode == 0
    with copy:
        assert copy.ask("whole", X=[[9]])["predictions"] == [1]


@pytest.mark.once
def test_a_newer_database_is_refused_by_name(tmp_path):
    with closing(sqlite3.connect(tmp_path / "fitserve.db")) as database:
        database.executescript(
            "CREATE TABLE alembic_version (version_num); INSERT INTO alembic_version VALUES "
            "('999');"
        )
    for command in (["serve", "--port", "0"], ["worker"], ["backup", tmp_path / "all.zip"]):
        result = run(*command, data_dir=tmp_path)
        assert result.returncode == 2
        assert "revision 999" in result.stderr
        assert "upgrade fitserve" in result.stderr
