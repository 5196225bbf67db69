"""A throw-away PostgreSQL on loopback, with an owner role and a plain application role."""

import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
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
    """Below the ports that Linux hands out itself, so it stays free while its server restarts."""
    while True:
        port = 20_000 + secrets.randbelow(12_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def unprivileged(folder: Path) -> dict[str, Any]:
    """Popen's arguments for a server that refuses to run as root. It is given the folder."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid}


class Server:
    def __init__(self, settings: str = "-c fsync=off -c autovacuum=off") -> None:
        self.settings = settings

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix="sweepconsole-pg-"))
        self.port = free_port()
        self.user = unprivileged(self.folder)
        try:
            self._create()
        except BaseException:
            self.__exit__()
            raise
        return self

    def _create(self) -> None:
        self._run(
            "initdb", "--no-sync", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--locale=C"
        )
        self.start()
        with psycopg.connect(self.url("postgres", "postgres"), autocommit=True) as admin:
            admin.execute(f"CREATE ROLE {APPLICATION} LOGIN")
            admin.execute(f"CREATE ROLE {OWNER} LOGIN CREATEDB IN ROLE {APPLICATION}")
            admin.execute(f"CREATE DATABASE sweeps OWNER {OWNER}")

    def __exit__(self, *_: object) -> None:
        self._run("pg_ctl", "stop", "-m", "immediate", check=False)
        shutil.rmtree(self.folder)

    def url(self, role: str = OWNER, database: str = "sweeps") -> str:
        return f"postgres://{role}@127.0.0.1:{self.port}/{database}"

    def start(self) -> None:
        options = f"-p {self.port} -h 127.0.0.1 -k '' {self.settings}"
        self._run("pg_ctl", "start", "-w", "-l", self.folder / "log", "-o", options)

    def stop(self, mode: str = "fast") -> None:
        self._run("pg_ctl", "stop", "-m", mode)

    def dump(self, path: Path) -> None:
        program = (binaries() or Path()) / "pg_dump"
        subprocess.run([program, "--file", path, self.url("postgres")], check=True)

    def _run(self, program: str, *arguments: str | Path, check: bool = True) -> None:
        command = [(binaries() or Path()) / program, *arguments, "-D", self.folder / "data"]
        subprocess.run(command, check=check, cwd="/", stdout=subprocess.DEVNULL, **self.user)
