"""A private PostgreSQL server on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg


class Postgres:
    def __init__(self, root):
        self.root, self._numbers = root, count(1)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._run("initdb", "--auth", "trust", "--username", "sync", "--no-sync", "-E", "UTF8")

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.root}"
        self._run("pg_ctl", "start", "--wait", "--log", self.root / "log", "--options", options)

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "--wait", "--mode", mode)

    def url(self, database="postgres"):
        return f"postgresql://sync@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"fleet{next(self._numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def _run(self, program, *arguments):
        newest = max(Path("/usr/lib/postgresql").iterdir(), key=lambda path: float(path.name))
        owner = {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}
        command = [newest / "bin" / program, "--pgdata", self.root / "data", *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=self.root, **owner)


@contextmanager
def running_postgres():
    root = Path(tempfile.mkdtemp(prefix="postgres-"))
    try:
        if os.geteuid() == 0:  # it refuses to run as root
            shutil.chown(root, "postgres")
        server = Postgres(root)
        server.start()
        try:
            yield server
        finally:
            server.stop("immediate")
    finally:
        shutil.rmtree(root)
