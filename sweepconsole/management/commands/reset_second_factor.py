from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import User
from django.utils import timezone

from sweepconsole.accounts import factors
from sweepconsole.actors import SHELL
from sweeps import Context
from sweeps.engine import preflight
from sweeps.management import base
from sweeps.text.escaping import storable


class Command(base.Command):
    help = "Remove a person's authenticator app, passkeys and recovery codes, and sign them out."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username")

    def handle(self, username: str, **options: Any) -> None:
        preflight.require_migrated()
        if (user := User.objects.filter(username=storable(username)).first()) is None:
            raise base.bad_usage(f"There is no account named {username!r}.")
        if factors.reset(user, Context(timezone.now(), SHELL)):
            self.say(f"{username} is signed out, and can now sign in without a second factor.")
        else:
            self.say(f"{username} has no second factor.")
