"""The web server of `serve` and `up`: one socket, and a gunicorn that is restarted if it exits."""

import errno
import logging
import os
import socket
from argparse import ArgumentParser, ArgumentTypeError

from sweeps.problems import Problem
from sweeps.runner.processes import Child, Every

logger = logging.getLogger(__name__)

EVERY_INTERFACE = ("0.0.0.0", "::")


def add_address_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="Default: %(default)s.")
    parser.add_argument("--port", type=port_number, default=8000, help="Default: %(default)s.")


def port_number(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)


class Web:
    def __init__(self, host: str, port: int) -> None:
        """Bind the port at once, so that a conflict is reported before anything else is done."""
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self.socket = socket.create_server((host, port), family=family, backlog=128)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise Problem(
                    f"Port {port} on {host} is already in use. Stop whatever is using it, or "
                    "choose another with --port (with make: PORT=)."
                ) from None
            raise Problem(f"Cannot listen on {host} port {port}: {error.strerror}.") from None
        name = f"[{host}]" if ":" in host else host
        if host in EVERY_INTERFACE:
            name = "localhost"
        own_url = f"http://{name}:{self.socket.getsockname()[1]}"
        self.url = os.environ.get("SWEEPCONSOLE_URL", "").rstrip("/") or own_url
        self.advice = ""
        if host in EVERY_INTERFACE and self.url == own_url:
            self.advice = "To reach it from another machine, set SWEEPCONSOLE_URL to its address."
        self.server: Child | None = None
        self.starting = Every(3)

    def tick(self) -> None:
        if self.server and not self.server.alive:
            logger.error("The web server exited. Starting a new one.")
            self.server.kill()
            self.server = None
        if self.server is None and self.starting.due():
            fd = self.socket.fileno()
            self.server = Child(
                *("-m", "gunicorn", "--config", "python:sweepconsole.gunicorn_config"),
                *("--bind", f"fd://{fd}"),
                fds=[fd],
                env={"SWEEPCONSOLE_URL": self.url},
            )

    def stop(self) -> None:
        self.socket.close()
        if self.server:
            self.server.stop()
