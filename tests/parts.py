"""A real PostgreSQL and a real S3 server, each on loopback and in a temporary folder."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.server import eventually, free_port, require


def program(name):
    """The path of a program, which CI keeps in `.venv/parts`."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"))[-1:]
    folders = [Path(__file__).parents[1] / ".venv/parts/bin", *debian, os.environ["PATH"]]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    require(found, f"the program {name}; .ci/run shows how to install it")
    return found


class Postgres:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self._user = {"user": "postgres"} if os.geteuid() == 0 else {}  # it will not run as root
        self._run("initdb", "--auth=trust", "--username=postgres", "--no-sync", "--encoding=UTF8")

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c max_connections=200"
        self._run("pg_ctl", "start", "--wait", "-o", options, "-l", self.folder / "log")

    def stop(self):
        """As in a crash."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def database(self, name):
        url = f"postgresql://postgres@127.0.0.1:{self.port}"
        with psycopg.connect(url, autocommit=True) as connection:
            if not connection.execute(
                "SELECT FROM pg_database WHERE datname = %s", [name]
            ).rowcount:
                connection.execute(f"CREATE DATABASE {name}")
        return f"{url}/{name}"

    def _run(self, name, *arguments):
        command = [program(name), "--pgdata", self.folder, *arguments]
        if self._user:
            shutil.chown(self.folder, "postgres")
        subprocess.run(
            command, cwd=self.folder, stdout=subprocess.DEVNULL, check=True, **self._user
        )


class S3:
    def __init__(self, folder):
        self.folder = folder
        names = [
            f"{part}.port{kind}"
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        ]
        self.ports = {name: free_port() for name in names}
        self.variables = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": "test-id",
            "AWS_SECRET_ACCESS_KEY": "test-secret",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def start(self):
        command = [
            program("weed"),
            "server",
            "-dir=.",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-s3",
        ]
        command += ["-master.telemetry=false", "-s3.port.iceberg=0", "-volume.preStopSeconds=0"]
        command += ["-master.volumeSizeLimitMB=1000", "-volume.max=50", "-volume.minFreeSpace=0"]
        command += [f"-{name}={port}" for name, port in self.ports.items()]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=self.variables, stdout=log, stderr=log
            )
        eventually(self._takes_writes, 120, pause=0.3)

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    def _takes_writes(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        signed = [
            "curl",
            "-sf",
            "--noproxy",
            "*",
            "--max-time",
            "10",
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "-u",
            "test-id:test-secret",
        ]
        signed += ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "-X", "PUT"]
        bucket = f"{self.variables['AWS_ENDPOINT_URL']}/fitserve"
        subprocess.run([*signed, bucket], capture_output=True, check=False)
        probe = [*signed, "--data-binary", "x" * 9000, f"{bucket}/probe"]
        return subprocess.run(probe, capture_output=True, check=False).returncode == 0


class Cluster:
    """Both, running."""

    def __init__(self, postgres, s3):
        self.postgres, self.s3 = postgres, s3

    def settings(self, of):
        """A database and a store that go with anything that has a name."""
        name = f"x{hashlib.sha256(str(of).encode()).hexdigest()[:16]}"
        return {"database_url": self.postgres.database(name), "store_url": f"s3://fitserve/{name}"}


@contextmanager
def cluster():
    """The S3 server's address and keys go into the environment, as an operator would put them."""
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        program("weed")
        postgres, s3 = Postgres(Path(first)), S3(Path(second))
        os.environ.update(s3.variables)
        postgres.start()
        try:
            s3.start()
            yield Cluster(postgres, s3)
        finally:
            postgres.stop()
            s3.process.kill()
            s3.process.wait()
