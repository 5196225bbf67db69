from argparse import ArgumentParser
from typing import Any

from sweepconsole.web import Web, add_address_arguments
from sweepconsole.welcome import welcome
from sweeps.actions import keys
from sweeps.engine import preflight
from sweeps.management import base
from sweeps.runner.processes import supervise
from sweeps.tenancy import sealing


class Command(base.Command):
    help = "Serve the console with gunicorn, without a runner."
    requires_system_checks = "__all__"

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_address_arguments(parser)

    def handle(self, host: str, port: int, **options: Any) -> None:
        web = Web(host, port)
        preflight.require_migrated()
        sealing.warn()
        keys.check_at_start()
        self.say(welcome(web))
        supervise(web)
