"""The message that `serve` and `up` print. The first start also creates the administrator."""

import secrets

from django.contrib.auth.models import User
from django.db import IntegrityError, transaction

from sweepconsole.web import Web

ADMINISTRATOR = "admin"


def welcome(web: Web, manage: str = "./manage.py") -> str:
    lines = [f"Sweep Console is at {web.url}/", web.advice]
    if password := _create_administrator():
        lines += [
            "Sign in with this account. Its password is shown only this once.",
            f"  Username: {ADMINISTRATOR}",
            f"  Password: {password}",
        ]
    elif User.objects.filter(username=ADMINISTRATOR).exists():
        lines += [
            f"Sign in as {ADMINISTRATOR}. For a new password, run:",
            f"  {manage} changepassword {ADMINISTRATOR}",
        ]
    return "\n".join(filter(None, [*lines, "Stop with Ctrl-C."]))


def _create_administrator() -> str | None:
    if User.objects.filter(is_superuser=True).exists():
        return None
    password = secrets.token_hex(12)
    try:
        with transaction.atomic():
            User.objects.create_superuser(ADMINISTRATOR, password=password)
    except IntegrityError:  # Another host started first, or the name is an ordinary user's.
        return None
    return password
