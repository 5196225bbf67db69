"""Keep one working django-q2 cluster alive.

A cluster can hang while its own status says that it is working, so only a completed task counts as
proof. After `SILENCE_SECONDS` without one, the whole process group is replaced.
"""

import logging
import os
import socket
import time
from contextlib import suppress
from datetime import timedelta

from django.db import Error, connection
from django.utils import timezone

from sweeps.actions import keys
from sweeps.actions.bulk import running as bulk
from sweeps.db.encryption import current_key
from sweeps.db.retries import DatabaseUnavailable
from sweeps.declare.passes import catalog
from sweeps.engine.run import requests
from sweeps.models import Runner
from sweeps.runner import broker, jobs, schedules
from sweeps.runner.processes import Child, Every
from sweeps.scheduling.settings import CurrentSettings, seed

logger = logging.getLogger(__name__)

SILENCE_SECONDS = 30


class Supervisor:
    def __init__(self) -> None:
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self.cluster: Child | None = None
        self.pulse, self.pulse_source = os.pipe()
        os.set_blocking(self.pulse, False)
        self.heard_at = 0.0
        self.starting = Every(3)
        self.syncing = Every(5)
        self.saving_heartbeat = Every(5)
        self.dispatching = Every(1)
        self.database_is_down = False

    def tick(self) -> None:
        is_working = self._watch()
        try:
            if self.syncing.due():
                schedules.sync(timezone.now())
            if self.cluster is None and self.starting.due():
                self._start()
            if is_working and self.saving_heartbeat.due():
                Runner(self.name, seen_at=timezone.now(), key_id=current_key().id).save()
                if self.database_is_down:  # Only a write proves it: a full disk still reads.
                    logger.info("The database is back.")
                self.database_is_down = False
            if self.dispatching.due():
                requested = requests.requested_sweeps() | bulk.requested_sweeps()
                for name in requested.intersection(sweep.name for sweep in catalog):
                    broker.enqueue("serve_requests", name)
                for name in jobs.waiting():
                    broker.enqueue("run_job", name, timeout=jobs.TIMEOUT_SECONDS)
        except (Error, DatabaseUnavailable) as error:
            if not self.database_is_down:
                logger.error("Waiting for the database: %s", str(error).partition("\n")[0])
            self.database_is_down = True
            connection.close()

    def stop(self) -> None:
        if self.cluster:
            self.cluster.stop()
        with suppress(Error):
            Runner.objects.filter(name=self.name).delete()

    def _start(self) -> None:
        seed()
        keys.check_at_start()
        Runner.objects.filter(seen_at__lt=timezone.now() - timedelta(hours=1)).delete()
        # Queue the first runs here, as django-q2's scheduler waits half a minute after it starts.
        current = CurrentSettings()
        for sweep in filter(current.enabled, catalog):
            broker.enqueue("run_sweep", sweep.name)
        # One per sweep and job, and one that is always free for the pings.
        workers = len(catalog) + len(jobs.registered) + 1
        arguments = ("-m", "sweeps.runner.launch", str(self.pulse_source), str(workers))
        self.cluster = Child(*arguments, fds=[self.pulse_source])
        self.heard_at = time.monotonic()

    def _watch(self) -> bool:
        """Kill a crashed or silent cluster. True if the cluster has just completed a task."""
        if self.cluster is None:
            return False
        with suppress(BlockingIOError):
            if os.read(self.pulse, 4096):
                self.heard_at = time.monotonic()
                return True
        if not self.cluster.alive:
            logger.error("The cluster exited. Starting a new one.")
        elif time.monotonic() - self.heard_at > SILENCE_SECONDS:
            logger.error("The cluster has stopped completing tasks. Starting a new one.")
        else:
            return False
        self.cluster.kill()
        self.cluster = None
        return False
