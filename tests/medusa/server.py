"""The real Medusa, from npm, on a throw-away PostgreSQL. It reaches nothing but loopback."""

import filecmp
import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psycopg

from tests.support.product import eventually
from tests.support.servers import postgres

PROJECT = Path(__file__).with_name("project")
CACHE = Path(tempfile.gettempdir()) / f"sweepconsole-medusa-{os.getuid()}"
EMAIL = "admin@example.com"
READER = "reader"


@dataclass(frozen=True)
class Medusa:
    url: str
    password: str
    read_url: str
    write_url: str
    books: Path  # What the gateway did, a line each.


def install():
    """Run npm, unless the cache already holds what the project's package.json names."""
    CACHE.mkdir(mode=0o700, exist_ok=True)
    if CACHE.lstat().st_uid != os.getuid():
        raise PermissionError(f"{CACHE} belongs to another user. Set TMPDIR to another folder.")
    shutil.copytree(PROJECT, CACHE, dirs_exist_ok=True)
    wanted, installed = CACHE / "package.json", CACHE / "installed.json"
    if not (installed.exists() and filecmp.cmp(wanted, installed, shallow=False)):
        flags = ["--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund"]
        subprocess.run(["npm", "install", *flags], cwd=CACHE, check=True)
        shutil.copy(wanted, installed)


@contextmanager
def running(folder):
    install()
    with ExitStack() as stack:
        server = stack.enter_context(postgres.Server())
        port, password, books = postgres.free_port(), secrets.token_hex(), folder / "books"
        books.touch()
        log = stack.enter_context((folder / "medusa.log").open("w"))
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "NODE_ENV": "production",
            "MEDUSA_DISABLE_TELEMETRY": "true",
            "DATABASE_URL": server.url(),
            "SHOP_SECRET": secrets.token_hex(),
            "GATEWAY_BOOKS": str(books),
        }

        def medusa(*arguments):
            command = ["node", "--require", "./loopback.js", "node_modules/.bin/medusa"]
            command += map(str, arguments)
            process = subprocess.Popen(
                command, cwd=CACHE, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        assert medusa("db:migrate").wait() == 0, f"See {log.name}."
        assert medusa("user", "-e", EMAIL, "-p", password).wait() == 0, f"See {log.name}."
        with psycopg.connect(server.url("postgres")) as admin:
            admin.execute(f"CREATE ROLE {READER} LOGIN")
            admin.execute(f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {READER}")
        url = f"http://127.0.0.1:{port}"
        process = medusa("start", "--host", "127.0.0.1", "--port", port)
        eventually(lambda: process.poll() is not None or _answers(url), seconds=600)
        assert process.poll() is None, f"See {log.name}."
        yield Medusa(url, password, server.url(READER), server.url(), books)


def _answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/health", trust_env=False).is_success
