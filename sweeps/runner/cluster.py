"""Run a django-q2 cluster until it is told to stop, its sentinel dies or its supervisor does."""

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


def _not_the_database(record: logging.LogRecord) -> bool:
    """The supervisor reports an outage once. django-q2 would, with a traceback, on every poll."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, OperationalError | InterfaceError)


def serve(pulse: int) -> None:
    """Write a byte to the pipe `pulse` when a task completes, if the sentinel is at work too.

    Workers outlast a sentinel that hangs, as it does on a lock that a killed worker held. But it is
    also the scheduler, so they would be left with nothing but pings.
    """
    leader, has_patrolled = os.getpid(), RawValue("b", 0)

    def patrol(**_: Any) -> None:
        has_patrolled.value = 1
        if os.getppid() != leader:  # If the supervisor has died as well, nobody else will.
            os.killpg(0, signal.SIGKILL)

    def beat(**_: Any) -> None:
        if has_patrolled.value:
            has_patrolled.value = 0
            with suppress(BlockingIOError, BrokenPipeError):
                os.write(pulse, b".")

    def stop(*_: Any) -> None:
        tasks.stopping.value = 1

    logger = logging.getLogger("django-q")
    logger.setLevel(logging.WARNING)  # Or each ping is logged twice.
    logger.addFilter(_not_the_database)
    os.set_blocking(pulse, False)
    post_execute.connect(beat, weak=False)
    broker.patrolled.connect(patrol, weak=False)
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
    # This process leads its own group. Whatever did not drain in time ends with it.
    os.killpg(0, signal.SIGKILL)
