import os
import shlex
import sys
from argparse import ArgumentParser
from typing import Any, NoReturn

from django.conf import settings
from django.core.management import call_command

from sweepconsole import environment, service_settings
from sweepconsole.demo import foreign_shop
from sweepconsole.demo.runner import SwitchedRunner
from sweepconsole.demo.services import Services
from sweepconsole.demo.traffic import Traffic
from sweepconsole.web import Web, add_address_arguments
from sweepconsole.welcome import welcome
from sweeps.management import base
from sweeps.runner.processes import supervise
from sweeps.runner.supervisor import Supervisor
from sweeps.tenancy import sealing


class Command(base.Command):
    help = "Migrate the database, then start the console and the runner."
    requires_system_checks = "__all__"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--demo", action="store_true", help="Run a demo, in its own folder.")
        add_address_arguments(parser)

    def handle(self, host: str, port: int, demo: bool, **options: Any) -> None:
        if demo and not settings.DEMO:
            _restart_in_demo_folder()
        web = Web(host, port)
        os.environ["SWEEPCONSOLE_URL"] = web.url  # For the links in the runner's email.
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        sealing.warn()
        if demo:
            services = Services(environment.home())
            traffic = Traffic(services.sandbox)
            home = shlex.quote(str(environment.home()))
            greeting = welcome(web, manage=f"SWEEPCONSOLE_HOME={home} ./manage.py")
            traffic.open_shops()
            tea_shop = foreign_shop.ForeignShop(environment.home(), services.sandbox)
            tea_shop.open()
            mail = environment.home() / "mail"
            os.environ["EMAIL_URL"] = mail.as_uri()
            self.say(f"This is a demo, with data of its own in {home}.")
            self.say(f"Its outside services are a sandbox: see {services.sandbox.url}/books")
            self.say(f"Its email is written to files in {shlex.quote(str(mail))}.")
            self.say(f"To break things in it, see {web.url}/demo/")
            self.say(greeting)
            supervise(web, SwitchedRunner(), traffic, tea_shop, services)
        else:
            self.say(welcome(web))
            supervise(web, Supervisor())


def _restart_in_demo_folder() -> NoReturn:
    """Restart without the real database and services, since loaded settings cannot be changed."""
    real = ("DATABASE_", *service_settings.PREFIXES)
    env = {name: value for name, value in os.environ.items() if not name.startswith(real)}
    env |= {"SWEEPCONSOLE_HOME": str(environment.home() / "demo"), "SWEEPCONSOLE_DEMO": "1"}
    env["WEBHOOK_ALLOWED_NETWORKS"] = "127.0.0.1,::1"
    env["SWEEPCONSOLE_RULES"] = str(foreign_shop.write_rules(environment.home() / "demo"))
    os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], env)
