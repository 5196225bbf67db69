"""How allauth signs people in here, and how it stores their second factors."""

import logging
import time
from typing import Any
from urllib.parse import urlsplit

from allauth.account import app_settings
from allauth.account.adapter import DefaultAccountAdapter
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.mfa.adapter import DefaultMFAAdapter
from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from sweepconsole import proxy
from sweepconsole.accounts.signals import SIGNED_IN_AT
from sweepconsole.actors import refuse_reserved
from sweeps.db.encryption import KeyLost, Secret

logger = logging.getLogger(__name__)

PRODUCT = "Sweep Console"
TOO_MANY = (
    "Too many wrong codes. Try again in 15 minutes, or after 20 wrong codes, in a day. "
    "An administrator can also reset your second factor."
)
KEY_LOST = (
    "Your authenticator app and recovery codes were stored under another SECRET_KEY. A passkey "
    "still works. An administrator can add that key to SECRET_KEY_FALLBACKS, or run "
    "manage.py reset_second_factor with your username."
)
# By the name of allauth's template. Its other messages are not shown.
MESSAGES = {
    "totp_activated": "Your authenticator app is added, and your other sign-ins have ended.",
    "totp_deactivated": "Your authenticator app is removed.",
    "webauthn_added": "Your passkey is added, and your other sign-ins have ended.",
    "webauthn_removed": "The passkey is removed.",
    "account_connected": "Connected.",
    "account_connected_other": "That identity is connected to another account here.",
}


class Accounts(DefaultAccountAdapter):  # type: ignore[misc]
    error_messages = DefaultAccountAdapter.error_messages | {
        "incorrect_password": "That is not your current password.",
        "too_many_login_attempts": TOO_MANY,
        "rate_limited": TOO_MANY,
    }

    def pre_authenticate(self, request: HttpRequest, **credentials: Any) -> None:
        """`throttle` counts passwords. allauth's count would let a stranger lock anybody out."""

    def get_login_stages(self) -> list[str]:
        return ["allauth.mfa.stages.AuthenticateStage"]

    def is_reauthentication_required(self, *, app: str, **kwargs: Any) -> bool:
        """A person who has only just signed in need not confirm who they are."""
        age = time.time() - self.request.session.get(SIGNED_IN_AT, 0)
        is_recent = age < app_settings.REAUTHENTICATION_TIMEOUT
        return not is_recent and super().is_reauthentication_required(app=app, **kwargs)

    def get_reauthentication_methods(self, user: User) -> list[dict[str, str]]:
        """Without a password or a second factor, the only proof is to sign in again."""
        again = {"id": "login", "description": "Sign in again", "url": reverse("account_login")}
        return super().get_reauthentication_methods(user) or [again]

    def respond_user_inactive(self, request: HttpRequest, user: User) -> HttpResponse:
        messages.error(request, "That account is deactivated.")
        return redirect("account_login")

    def clean_username(self, username: str, shallow: bool = False) -> Any:
        refuse_reserved(username)
        return super().clean_username(username, shallow)

    def add_message(
        self, request: HttpRequest, level: int, template: str = "", *_: Any, **options: Any
    ) -> None:
        name = template.rpartition("/")[2].removesuffix(".txt")
        if text := options.get("message") or MESSAGES.get(name):
            messages.add_message(request, max(level, messages.SUCCESS), text)


class Factors(DefaultMFAAdapter):  # type: ignore[misc]
    error_messages = DefaultMFAAdapter.error_messages | {
        "incorrect_code": "That is not right, or it has been used already.",
        "cannot_generate_recovery_codes": "Add an authenticator app or a passkey first.",
    }

    def encrypt(self, text: str) -> str:
        return Secret.of(text).ciphertext

    def decrypt(self, encrypted_text: str) -> str:
        try:
            return Secret(encrypted_text).reveal()
        except KeyLost as error:
            logger.error("A second factor cannot be checked. %s", error)
            values = {"title": "Your codes cannot be checked", "detail": KEY_LOST}
            page = render(self.request, "sweeps/error.html", values, status=503)
            raise ImmediateHttpResponse(page) from None

    def get_totp_issuer(self) -> str:
        return PRODUCT

    def get_totp_label(self, user: User) -> str:
        return f"{user.username} at {self._host()}"

    def get_public_key_credential_rp_entity(self) -> dict[str, str]:
        return {"id": self._host(), "name": PRODUCT}

    def generate_authenticator_name(self, user: User, type: str) -> str:
        return "Passkey"

    def _host(self) -> str:
        return urlsplit(proxy.origin(self.request)).hostname or ""
