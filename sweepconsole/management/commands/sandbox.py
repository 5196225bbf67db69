import shlex
from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

from sweepconsole.sandbox.server import Sandbox
from sweepconsole.web import port_number
from sweeps.management import base
from sweeps.problems import Problem


class Command(base.Command):
    help = "Serve a simulated Accounting, fulfillment service and supplier on 127.0.0.1."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=port_number, default=8100, help="Default: %(default)s.")
        parser.add_argument("--token", default="", help="Require this bearer token.")

    def handle(self, port: int, token: str, **options: Any) -> None:
        try:
            sandbox = Sandbox(port, token)
        except OSError as error:
            raise Problem(
                f"Cannot listen on port {port}: {error.strerror}. Choose another with --port."
            ) from None
        self.say("The sandbox moves no real money. Point only a trial installation at it:\n")
        for name, value in sandbox.environment.items():
            self.say(f"  export {name}={shlex.quote(value)}")
        self.say(f"\nIts books are at {sandbox.url}/books, until it stops. Stop with Ctrl-C.")
        with sandbox, suppress(KeyboardInterrupt):
            sandbox.serve_forever()
