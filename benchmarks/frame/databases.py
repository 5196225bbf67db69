"""Throw-away databases with the product's own settings, which can be copied cheaply."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self
from unittest.mock import patch
from uuid import uuid4

import psycopg
from django.conf import settings
from django.db import connection, connections, transaction
from django.db.utils import load_backend

from benchmarks.frame import processes
from sweepconsole import environment
from tests.support.servers.postgres import APPLICATION, OWNER, Server

SUPERUSER = "postgres"


@dataclass(frozen=True)
class Database(ABC):
    home: Path

    def env(self, role: str = APPLICATION) -> dict[str, str]:
        """What gives a process this database."""
        return {
            "SWEEPCONSOLE_HOME": str(self.home),
            "SECRET_KEY": settings.SECRET_KEY,  # The seeded credentials are encrypted with it.
            "API_RATE_LIMIT": "1000000/min",  # Counted, but out of reach on any machine.
        }

    def migrate(self) -> None:
        processes.manage(self.env(), "migrate")

    @abstractmethod
    def copy(self) -> AbstractContextManager["Database"]: ...

    @contextmanager
    def connected(self, role: str = APPLICATION) -> Iterator[None]:
        """Point this process's Django here. Row-level security does not bind `OWNER`."""
        with patch.dict(os.environ, self.env(role)):
            given: Any = {"default": environment.database()}
        config = connections.configure_settings(given)["default"]
        outer = connections["default"]
        connections["default"] = load_backend(config["ENGINE"]).DatabaseWrapper(config)
        try:
            with patch.dict(connections.settings, default=config):  # For other threads.
                connection.ensure_connection()
                yield
        finally:
            connection.close()
            connections["default"] = outer

    @contextmanager
    def seeding(self) -> Iterator[None]:
        with self.connected(SUPERUSER), connection.cursor() as cursor:
            is_postgresql = connection.vendor == "postgresql"
            if is_postgresql:  # Checking foreign keys would take most of the time.
                cursor.execute("SET session_replication_role = replica")
            with transaction.atomic():
                yield
            cursor.execute("VACUUM (FREEZE, ANALYZE)" if is_postgresql else "ANALYZE")


class SQLite(Database):
    @contextmanager
    def copy(self) -> Iterator[Database]:
        home = self.home.with_name(f"{self.home.name}-{uuid4().hex[:8]}")
        shutil.copytree(self.home, home)
        with (home / "db.sqlite3").open("rb") as file:
            os.fsync(file.fileno())  # Or the trial would pay for writing its copy.
        try:
            yield SQLite(home)
        finally:
            shutil.rmtree(home)


@dataclass(frozen=True)
class PostgreSQL(Database):
    server: Server
    name: str = "sweeps"

    def env(self, role: str = APPLICATION) -> dict[str, str]:
        return super().env() | {"DATABASE_URL": self.server.url(role, self.name)}

    def migrate(self) -> None:
        owner = {"DATABASE_OWNER_URL": self.server.url(OWNER, self.name)}
        processes.manage(self.env() | owner, "migrate")

    @contextmanager
    def copy(self) -> Iterator[Self]:
        name = f"copy_{uuid4().hex}"
        with psycopg.connect(self.server.url(SUPERUSER, "postgres"), autocommit=True) as admin:
            # This way ends with a checkpoint, so no trial pays for writing its copy.
            by_file = "STRATEGY FILE_COPY" if admin.info.server_version >= 150000 else ""
            admin.execute(f"CREATE DATABASE {name} OWNER {OWNER} TEMPLATE {self.name} {by_file}")
        try:
            yield replace(self, name=name)
        finally:
            with psycopg.connect(self.server.url(SUPERUSER, "postgres"), autocommit=True) as admin:
                admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
