"""Shorten what the product waits for, so that a round fits into the suite."""

from datetime import timedelta
from unittest.mock import patch

from django.db import Error, connection
from django.utils import timezone
from django_q import cluster
from django_q.models import Schedule

from sweeps.db import scope
from sweeps.runner.processes import Every
from sweeps.runner.supervisor import Supervisor

SHORTER = {
    "sweeps.engine.locks.LOCK_LIFETIME": timedelta(seconds=5),
    "sweeps.engine.locks.RENEW_SECONDS": 1,
    "sweeps.db.scope._BACKGROUND_TIMEOUTS": scope._BACKGROUND_TIMEOUTS
    | {"idle_in_transaction_session_timeout": "4s"},
    "sweeps.runner.supervisor.SILENCE_SECONDS": 7,
    "sweeps.runner.broker.SweepBroker.pinging": Every(1),
    "sweeps.engine.breaker.REST": timedelta(seconds=1),
    "commerce.remote.answers.SOONEST_POLL": timedelta(seconds=2),
}
TICK_SECONDS = 6
START_SECONDS = 25  # A busy machine is no quicker to start a cluster.


class Ticking(cluster.Stat):
    """The sentinel saves one of these twice a second. Here that also brings the next tick round."""

    ticks = Every(TICK_SECONDS)

    def __init__(self, sentinel):
        super().__init__(sentinel)
        if sentinel.start_event.is_set() and self.ticks.due():
            try:
                Schedule.objects.filter(minutes=1).update(next_run=timezone.now())
            except Error:
                connection.close()
            cluster.scheduler(broker=sentinel.broker)


def _start(supervisor, start=Supervisor._start):
    start(supervisor)
    supervisor.heard_at += START_SECONDS


def apply():
    for name, value in SHORTER.items():
        patch(name, value).start()
    patch.object(cluster, "Stat", Ticking).start()
    patch.object(Supervisor, "_start", _start).start()
