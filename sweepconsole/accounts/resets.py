"""Email a password reset link.

A background thread sends it, so neither the response nor its timing reveals whether an account has
the address, or whether the mail server works. An account gets at most one link an hour, and a link
lasts two hours, so a stranger's requests cannot leave the owner without a working link.
"""

import logging
import threading
from datetime import datetime, timedelta
from uuid import uuid4

from django.conf import settings
from django.contrib.auth.forms import PasswordResetForm
from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.db import connections
from django.db.models import Q
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode

from attention.mail import transport
from sweepconsole.accounts.models import ResetMail
from sweeps import Refused, Unavailable
from sweeps.monitoring import config
from sweeps.problems import Problem
from sweeps.text.wording import duration

logger = logging.getLogger(__name__)

BETWEEN_MAILS = timedelta(hours=1)
AFTER_A_FAILURE = timedelta(minutes=1)

_senders = threading.BoundedSemaphore(4)  # Each takes a database connection.


def missing_setting() -> str:
    if not settings.EMAIL_IS_CONFIGURED:
        return "EMAIL_URL"
    return "" if config.public_url() else "SWEEPCONSOLE_URL"


def send_in_background(address: str, now: datetime) -> None:
    if not _senders.acquire(blocking=False):
        raise Problem("Too many links are being asked for just now. Try again in a minute.")
    threading.Thread(target=_send_to_accounts, args=[address, now], name="reset-mail").start()


def _send_to_accounts(address: str, now: datetime) -> None:
    try:
        for user in PasswordResetForm().get_users(address):
            if isinstance(user, User) and _claim_send(user, now):
                _send(user)
    except Exception:
        logger.exception("A password reset link may not have been sent.")
    finally:
        connections.close_all()
        _senders.release()


def _claim_send(user: User, now: datetime) -> bool:
    times = {"sent_at": now, "again_at": now + BETWEEN_MAILS}
    if ResetMail.objects.get_or_create(user=user, defaults=times)[1]:
        return True
    # Signing in invalidates the last link, so its owner may have another at once.
    may_send = Q(again_at__lte=now) | Q(sent_at__lt=user.last_login or user.date_joined)
    return ResetMail.objects.filter(may_send, user=user).update(**times) == 1


def _send(user: User) -> None:
    uid = urlsafe_base64_encode(b"%d" % user.pk)
    token = default_token_generator.make_token(user)
    values = {
        "username": user.username,
        "link": config.public_url() + reverse("set_password", args=[uid, token]),
        "lasts": duration(timedelta(seconds=settings.PASSWORD_RESET_TIMEOUT)),
    }
    letter = transport.Letter(
        to=user.email,
        subject="Reset your Sweep Console password",
        body=render_to_string("sweepconsole/accounts/reset_mail.txt", values),
        message_id=f"<{uuid4()}@sweepconsole>",
    )
    try:
        transport.send(letter)
    except (Refused, Unavailable) as error:
        logger.error("No password reset link was sent to %s. %s", user.username, error)
        ResetMail.objects.filter(user=user).update(again_at=timezone.now() + AFTER_A_FAILURE)
