"""Everything that runs in a round. None of it outlives the round."""

import json
import shutil
import signal
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psycopg
from psycopg.rows import scalar_row

from tests.chaos import units
from tests.chaos.clock import now
from tests.chaos.inbox import Inbox
from tests.support.installation import Installation
from tests.support.servers import pgbouncer, postgres

# A zone of its own shows up a connection that has not been told to use UTC.
DATABASE = "-c fsync=off -c max_connections=200 -c timezone=America/St_Johns"
FURNISH = "import django; django.setup(); from tests.chaos.people import furnish; furnish.main()"
START_SECONDS = 120
SERVICE_TIMEOUT = 3


class World:
    def __init__(self, plan, clock, folder):
        self.plan = plan
        self.clock = clock
        self.folder = folder
        self.troubles = []  # When the database was disturbed, for judging the health route.

    def build(self, stack):
        self.database = stack.enter_context(postgres.Server(DATABASE))
        stack.callback(self._keep_database_logs)
        self.pooler = self.plan.pooled and stack.enter_context(pgbouncer.PgBouncer(self.database))
        self.inbox = stack.enter_context(Inbox())
        stack.callback(self.inbox.shutdown)
        self.sandbox_port, web_port = postgres.free_port(), postgres.free_port()
        self.url = f"http://127.0.0.1:{web_port}"
        # No connection is kept, since the server at its other end will not last.
        fresh = httpx.Limits(max_keepalive_connections=0)
        self.http = stack.enter_context(httpx.Client(timeout=10, limits=fresh, trust_env=False))
        self.installation = Installation(self.folder, self._environment())
        stack.callback(self.installation.close)
        stack.callback(self.clock.finish)  # First, or its threads would restart the processes.

        self.sandbox_process = self.installation.start(
            "sandbox", "--port", self.sandbox_port, log="sandbox"
        )
        self.credentials = self._furnish()
        self.web = units.Web(self.installation, "web", "serve", "--port", web_port)
        self.runners = [units.Runner(self.installation, f"runner-{n}", "runner") for n in (1, 2)]
        self.units = [self.web, *self.runners]
        assert self.clock.until(self._has_started, START_SECONDS, every=0.5), "It never started."
        for unit in self.units:
            self.clock.spawn(unit.keep_running, self.clock)

    def _has_started(self):
        for unit in self.units:
            assert unit.process.poll() is None, unit.process.output()
        return self.is_whole()

    def is_whole(self):
        with suppress(httpx.TransportError):
            return (
                all(runner.roles() for runner in self.runners)
                and not any(units.is_stopped(each) for unit in self.units for each in unit.family())
                and self.http.get(f"{self.url}/healthz/sweeps").is_success
            )
        return False

    def strays(self):
        """The processes that no command answers for any more."""
        everyone = self.installation.processes()
        owned = {each for unit in self.units for each in unit.family()}
        others = [each for each in everyone if each not in owned and units.is_alive(each)]
        return [each.pid for each in others if each.pid != self.sandbox_process.pid]

    def halt(self):
        """Nothing changes after this. Returns the sandbox's last books."""
        for unit in self.units:
            unit.held_down = True
            for process in unit.family():
                units.send(process, signal.SIGKILL)
        return self.sandbox("/books").json()

    def sandbox(self, path, /, **body):
        url = f"http://127.0.0.1:{self.sandbox_port}{path}"
        return self.http.get(url) if path == "/books" else self.http.post(url, json=body)

    def connect(self):
        """As the superuser, past PgBouncer and row-level security."""
        return psycopg.connect(self.database.url("postgres"), autocommit=True)

    def sql(self, statement, *values):
        """The first column, if there is one."""
        with self.connect() as connection:
            cursor = connection.cursor(row_factory=scalar_row).execute(statement, values or None)
            return cursor.fetchall() if cursor.description else None

    def insist(self, statement, *values):
        """For a thread that may meet an outage."""
        while True:
            with suppress(psycopg.OperationalError):
                return self.sql(statement, *values)
            self.clock.sleep(0.5)

    @contextmanager
    def disturbing_the_database(self, *, down=False):
        began = now()
        yield
        self.troubles.append({"began": began, "ended": now(), "down": down})

    def _environment(self):
        sandbox, plan = f"http://127.0.0.1:{self.sandbox_port}", self.plan
        direct = self.database.url(postgres.APPLICATION)
        tampering = {
            "DJANGO_SETTINGS_MODULE": "tests.chaos.tampering.settings",
            "CHAOS_HURRIED": "1" if plan.hurried else "",
            "CHAOS_WITHOUT": plan.without or "",
        }
        return {
            "SWEEPCONSOLE_HOME": str(self.folder / "home"),
            "DATABASE_URL": self.pooler.url if self.pooler else direct,
            "ACCOUNTING_URL": f"{sandbox}/accounting",
            "FULFILLMENT_URL": f"{sandbox}/fulfillment",
            "SUPPLIER_URL": f"{sandbox}/supplier",
            "SERVICE_TIMEOUT": str(SERVICE_TIMEOUT),
            "WEBHOOK_ALLOWED_NETWORKS": "127.0.0.1",
            "API_RATE_LIMIT": "1000000/min",  # Out of reach on any machine.
            "PYTHONDONTWRITEBYTECODE": "",  # Processes start by the hundred.
            **(tampering if plan.hurried or plan.without else {}),
        }

    def _furnish(self):
        python = Installation(Path.cwd(), self._environment(), [sys.executable, "-c", FURNISH])
        ended = python.manage(
            f"http://{self.inbox.address}/",
            DJANGO_SETTINGS_MODULE="sweepconsole.settings",
            DATABASE_URL=self.database.url(postgres.APPLICATION),
            DATABASE_OWNER_URL=self.database.url(postgres.OWNER),
        )
        assert ended.code == 0, ended.error
        return json.loads(ended.out)

    def _keep_database_logs(self):
        shutil.copy(self.database.folder / "log", self.folder / "postgresql.log")
        if self.plan.pooled and (log := self.database.folder / "pgbouncer.log").exists():
            shutil.copy(log, self.folder)
