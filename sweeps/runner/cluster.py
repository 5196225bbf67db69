"""Run a django-q2 cluster until it is told to stop, its sentinel dies or its supervisor does."""

import logging
import os
import signal
import time
from contextlib import suppress
from typing import Any

from django.db import InterfaceError, OperationalError
from django_q.cluster import Cluster
from django_q.signals import post_execute

from sweeps.runner import tasks
from sweeps.runner.processes import GRACE_SECONDS


def _not_the_database(record: logging.LogRecord) -> bool:
    """The supervisor reports an outage once. django-q2 would, with a traceback, on every poll."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, OperationalError | InterfaceError)


def serve(pulse: int) -> None:
    """Write a byte to the pipe `pulse` for each task that completes."""

    def beat(**_: Any) -> None:
        with suppress(BlockingIOError, BrokenPipeError):
            os.write(pulse, b".")

    def stop(*_: Any) -> None:
        tasks.stopping.value = 1

    logger = logging.getLogger("django-q")
    logger.setLevel(logging.WARNING)  # Or each ping is logged twice.
    logger.addFilter(_not_the_database)
    os.set_blocking(pulse, False)
    post_execute.connect(beat, weak=False)
    supervisor = os.getppid()
    cluster = Cluster()
    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    cluster.start()
    while cluster.sentinel.is_alive() and os.getppid() == supervisor and not tasks.stopping.value:
        time.sleep(0.1)

    stop()
    if cluster.sentinel.is_alive():
        cluster.stop_event.set()
        cluster.sentinel.join(GRACE_SECONDS)
    # This process leads its own group. Whatever did not drain in time ends with it.
    os.killpg(0, signal.SIGKILL)
