"""A throw-away PostgreSQL on loopback, with an owner role and a plain application role."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg

OWNER, APPLICATION = "sweeps_owner", "sweeps_app"


def binaries():
    """The folder with initdb, or None. Debian keeps it off the PATH."""
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    if shutil.which("pg_config"):
        told = subprocess.run(["pg_config", "--bindir"], capture_output=True, text=True)
        folders.insert(0, Path(told.stdout.strip()))
    if initdb := shutil.which("initdb"):
        folders.insert(0, Path(initdb).resolve().parent)
    return next((folder for folder in folders if (folder / "initdb").exists()), None)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Server:
    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="sweepconsole-pg-"))
        self.port = free_port()
        self.user = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self.user = {"user": nobody.pw_uid, "group": nobody.pw_gid}
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
        self._run(
            "initdb", "--no-sync", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--locale=C"
        )
        self.start()
        with psycopg.connect(self.url("postgres", "postgres"), autocommit=True) as admin:
            admin.execute(f"CREATE ROLE {APPLICATION} LOGIN")
            admin.execute(f"CREATE ROLE {OWNER} LOGIN CREATEDB IN ROLE {APPLICATION}")
            admin.execute(f"CREATE DATABASE sweeps OWNER {OWNER}")
        return self

    def __exit__(self, *_):
        self._run("pg_ctl", "stop", "-m", "immediate", check=False)
        shutil.rmtree(self.folder)

    def url(self, role=OWNER, database="sweeps"):
        return f"postgres://{role}@127.0.0.1:{self.port}/{database}"

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync=off -c autovacuum=off"
        self._run("pg_ctl", "start", "-w", "-l", self.folder / "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "-m", "fast")

    def _run(self, program, *arguments, check=True):
        command = [binaries() / program, *arguments, "-D", self.folder / "data"]
        subprocess.run(command, check=check, cwd="/", stdout=subprocess.DEVNULL, **self.user)
