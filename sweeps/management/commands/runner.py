from typing import Any

from sweeps.engine import preflight
from sweeps.management import base
from sweeps.runner.processes import supervise
from sweeps.runner.supervisor import Supervisor
from sweeps.tenancy import sealing


class Command(base.Command):
    help = "Run every sweep on its schedule, in a supervised django-q2 cluster."

    def handle(self, **options: Any) -> None:
        preflight.require_migrated()
        sealing.warn()
        self.say("The runner is starting. Stop it with Ctrl-C.")
        supervise(Supervisor())
