"""Run a django-q2 cluster until it is told to stop, or its sentinel or supervisor dies."""

import logging
import os
import signal
import threading
import time
from contextlib import suppress
from multiprocessing.sharedctypes import RawValue
from typing import Any

from django.db import InterfaceError, OperationalError
from django_q.cluster import Cluster
from django_q.signals import post_execute

from sweeps.runner import broker, tasks
from sweeps.runner.processes import GRACE_SECONDS, is_orphaned


def _is_not_database_error(record: logging.LogRecord) -> bool:
    """Drop django-q2's traceback on every poll of an outage. The supervisor logs it once."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, OperationalError | InterfaceError)


def serve(pulse: int) -> None:
    """Write a byte to the pipe `pulse` when a task completes, if the sentinel is working too.

    The sentinel is django-q2's process that restarts workers and runs the schedules. It can hang on
    a lock that a killed worker held. Workers would still complete pings, but no sweep would run.
    """
    leader = os.getpid()
    sentinel_is_working = RawValue("b", 0)

    def on_sentinel_check(**_: Any) -> None:
        sentinel_is_working.value = 1
        if os.getppid() != leader:  # The leader died, and the supervisor may have died too.
            os.killpg(0, signal.SIGKILL)

    def on_task_done(**_: Any) -> None:
        if sentinel_is_working.value:
            sentinel_is_working.value = 0
            with suppress(BlockingIOError, BrokenPipeError):
                os.write(pulse, b".")

    def stop(*_: Any) -> None:
        tasks.stopping.value = 1

    logger = logging.getLogger("django-q")
    logger.setLevel(logging.WARNING)  # Or each ping is logged twice.
    logger.addFilter(_is_not_database_error)
    os.set_blocking(pulse, False)
    post_execute.connect(on_task_done, weak=False)
    broker.sentinel_checked.connect(on_sentinel_check, weak=False)
    cluster = Cluster()
    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    cluster.start()
    while cluster.sentinel.is_alive() and not (is_orphaned() or tasks.stopping.value):
        time.sleep(0.1)

    stop()
    if cluster.sentinel.is_alive():
        # Setting the event waits for the sentinel to wake, which a hung one never does.
        threading.Thread(target=cluster.stop_event.set, daemon=True).start()
        cluster.sentinel.join(GRACE_SECONDS)
    # This process leads its own group, so this kills it and any worker that has not finished.
    os.killpg(0, signal.SIGKILL)
