"""The `staged` sweep, for tests that run it in real processes and stop it at a chosen point."""

import os
import signal
import sys
import time
from datetime import timedelta
from pathlib import Path

from django.db.models import F, Q

from sweeps import Due, Service, Sweep, register
from tests.lab.models import Loan, Ticket
from tests.support.servers.gateway import charging

register(Ticket, ref="ref", search=["state"])
register(Loan, workspace="branch")

if stage := os.environ.get("LAB_STAGE"):
    staged = Sweep("staged", every=timedelta(minutes=1))

    @staged.each(Due(Ticket, at="due_at", when={"It is open": Q(state="open")}))
    def close_tickets(ticket, context):
        Ticket.objects.filter(pk=ticket.pk).update(state="closed", touched=F("touched") + 1)
        if ticket.ref == "killer":
            Path(stage, f"{os.getpid()}.died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        gate = Path(stage, f"{ticket.ref}.gate")
        if gate.exists():
            Path(stage, f"{ticket.ref}.reached").touch()
        while gate.exists():
            if (tasks := sys.modules.get("sweeps.runner.tasks")) and tasks.stopping.value:
                Path(stage, "stopping").touch()
            time.sleep(0.02)

    unpaid = Due(Ticket, at="due_at", when={"It is unpaid": Q(state="unpaid")})
    staged.remote(unpaid, service=Service("gateway"))(charging(os.environ.get("LAB_GATEWAY")))
