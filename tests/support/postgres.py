"""A throw-away PostgreSQL on loopback, with an owner role and a plain application role."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Self

import psycopg

OWNER, APPLICATION = "sweeps_owner", "sweeps_app"


def binaries() -> Path | None:
    """The folder with initdb, or None. Debian keeps it off the PATH."""
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    if shutil.which("pg_config"):
        told = subprocess.run(["pg_config", "--bindir"], capture_output=True, text=True)
        folders.insert(0, Path(told.stdout.strip()))
    if initdb := shutil.which("initdb"):
        folders.insert(0, Path(initdb).resolve().parent)
    return next((folder for folder in folders if (folder / "initdb").exists()), None)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


class Server:
    def __init__(self, settings: str = "-c fsync=off -c autovacuum=off") -> None:
        self.settings = settings

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix="sweepconsole-pg-"))
        self.port = free_port()
        self.user: dict[str, Any] = {}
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

    def __exit__(self, *_: object) -> None:
        self._run("pg_ctl", "stop", "-m", "immediate", check=False)
        shutil.rmtree(self.folder)

    def url(self, role: str = OWNER, database: str = "sweeps") -> str:
        return f"postgres://{role}@127.0.0.1:{self.port}/{database}"

    def start(self) -> None:
        options = f"-p {self.port} -h 127.0.0.1 -k '' {self.settings}"
        self._run("pg_ctl", "start", "-w", "-l", self.folder / "log", "-o", options)

    def stop(self) -> None:
        self._run("pg_ctl", "stop", "-m", "fast")

    def _run(self, program: str, *arguments: str | Path, check: bool = True) -> None:
        command = [(binaries() or Path()) / program, *arguments, "-D", self.folder / "data"]
        subprocess.run(command, check=check, cwd="/", stdout=subprocess.DEVNULL, **self.user)
