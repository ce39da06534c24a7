"""A real PostgreSQL on loopback, which asks for a password."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg

from support.tools import eventually, need

PASSWORD = "p@ss/wörd"


def program(name):
    """Debian keeps the server's programs off PATH."""
    return need(str(max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=name)))


class Postgres:
    def __init__(self, *settings):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._settings = [f"port={self.port}", "listen_addresses=127.0.0.1", "unix_socket_directories=", *settings]
        self.url = f"postgresql://rayfix@127.0.0.1:{self.port}/postgres"

    def __enter__(self):
        initdb = program("initdb")
        self.folder = Path(tempfile.mkdtemp())  # only its owner may enter pytest's
        (self.folder / "password").write_text(PASSWORD, encoding="utf-8")
        self._as_user = {"cwd": self.folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            self._as_user |= {"user": "postgres", "group": "postgres", "extra_groups": []}
            for path in self.folder, self.folder / "password":
                shutil.chown(path, "postgres")
        options = "-D data -U admin --pwfile password -A scram-sha-256 -E UTF8 --locale C --no-sync"
        subprocess.run([initdb, *options.split()], check=True, stdout=subprocess.DEVNULL, **self._as_user)
        self.start()
        self.query(f"CREATE ROLE rayfix LOGIN PASSWORD '{PASSWORD}'; ALTER DATABASE postgres OWNER TO rayfix")
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)

    def start(self):
        command = [program("postgres"), "-D", "data", *(f"--{setting}" for setting in self._settings)]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **self._as_user)
        eventually(self._answers)

    def crash(self):
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def query(self, statement):
        with psycopg.connect(self.url, user="admin", password=PASSWORD, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def _answers(self):
        assert self.process.poll() is None, "PostgreSQL stopped"
        try:
            return self.query("SELECT 1")
        except psycopg.OperationalError:
            return False
