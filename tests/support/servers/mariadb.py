"""A throw-away MariaDB on loopback, whose root has no password."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Self

import pymysql

from tests.support.servers.postgres import free_port, unprivileged

_SMALL = ["--innodb-log-file-size=8M", "--innodb-buffer-pool-size=64M", "--skip-name-resolve"]


def program(name: str) -> str | None:
    """Debian keeps the server in sbin, which is not on every PATH."""
    folders = [str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"]
    return shutil.which(name, path=os.pathsep.join(folders))


class Server:
    def __init__(self, settings: str = "--innodb-flush-log-at-trx-commit=0") -> None:
        self.settings = settings.split()
        self.process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix="sweepconsole-mariadb-"))
        self.port = free_port()
        self.user = unprivileged(self.folder)
        try:
            root = ["--auth-root-authentication-method=normal", "--skip-test-db"]
            assert self._spawn("mariadb-install-db", *root, "--debug-no-sync").wait() == 0, self.log
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
        shutil.rmtree(self.folder)

    @property
    def log(self) -> str:
        return (self.folder / "log").read_text()

    def url(self, user: str = "root", database: str = "shop") -> str:
        """`user` may be `name:password`."""
        return f"mysql://{user}@127.0.0.1:{self.port}/{database}"

    def connect(self, database: str | None = None, **options: Any) -> Any:
        """As root, committing each statement."""
        place = {"host": "127.0.0.1", "port": self.port, "database": database}
        return pymysql.connect(user="root", autocommit=True, **place, **options)

    def start(self) -> None:
        place = [
            f"--port={self.port}",
            "--bind-address=127.0.0.1",
            f"--socket={self.folder}/socket",
        ]
        self.process = self._spawn("mariadbd", *place, *self.settings)
        deadline = time.monotonic() + 60
        while True:
            try:
                self.connect().close()
                return
            except pymysql.OperationalError:
                assert self.process.poll() is None, self.log
                assert time.monotonic() < deadline, self.log
                time.sleep(0.05)

    def _spawn(self, name: str, *arguments: str) -> "subprocess.Popen[bytes]":
        data = f"--datadir={self.folder}/data"
        command = [program(name) or name, "--no-defaults", data, *_SMALL, *arguments]
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(command, cwd="/", stdout=log, stderr=log, **self.user)
