"""Single sign-on by OpenID Connect.

An identity opens only the account that it was connected to: by that account's owner while signed
in, or by joining with an invitation. It is never matched by email address, since nobody has
verified ours and the provider may not have verified its own.
"""

import logging
from typing import Any, NoReturn

from allauth.account.adapter import get_adapter as account_adapter
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialLogin
from allauth.socialaccount.providers import registry
from allauth.socialaccount.providers.base import AuthError, AuthProcess
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.contrib import messages
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone

from sweepconsole import proxy
from sweepconsole.accounts import members
from sweeps.problems import Problem

logger = logging.getLogger(__name__)

UNKNOWN = (
    "No account here is connected to that identity. Open your invitation link, or sign in with "
    "your password and connect it under Account."
)
REFUSED = "Single sign-on was cancelled, or the provider refused it."
FAILED = "Single sign-on did not work. Try again, or ask an administrator to look at the log."


class Client(OpenIDConnectOAuth2Adapter):  # type: ignore[misc]
    def get_callback_url(self, request: HttpRequest, app: object) -> str:
        return proxy.origin(request) + reverse("sso_callback")

    @property
    def openid_config(self) -> Any:
        try:
            return super().openid_config
        except (OSError, AttributeError) as error:  # The second is for JSON that is no object.
            url = self.get_provider().server_url
            raise OSError(f"No OpenID configuration came from {url}. Check OIDC_ISSUER.") from error


class Provider(OpenIDConnectProvider):  # type: ignore[misc]
    oauth2_adapter_class = Client

    def extract_extra_data(self, data: object) -> dict[str, Any]:
        """Store no claims, since nothing reads them later."""
        return {}


# Not an installed app, which would make the runner and every command import an HTTP client.
registry.register(Provider)


class Identities(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        sociallogin.token = None  # We never call the provider on a person's behalf.
        sociallogin.state.pop("id_token", None)
        if sociallogin.is_existing or sociallogin.state["process"] == AuthProcess.CONNECT:
            return
        if not (secret := sociallogin.state["data"]):
            _turn_back(request, UNKNOWN)
        try:
            _join(request, sociallogin, secret)
        except Problem as problem:
            _turn_back(request, str(problem))

    def on_authentication_error(
        self,
        request: HttpRequest,
        provider: Provider,
        error: str = "",
        exception: Exception | None = None,
        extra_context: object = None,
    ) -> NoReturn:
        if exception:
            why = f"{type(exception).__name__}: {exception} {exception.__cause__ or ''}"
        elif "error" in request.GET:
            why = f"{request.GET['error']} {request.GET.get('error_description', '')}"[:500]
        else:
            why = "It took too long, or began in another browser."
        logger.warning("Single sign-on failed: %s", why)
        _turn_back(request, REFUSED if error == AuthError.CANCELLED else FAILED)


def _join(request: HttpRequest, sociallogin: SocialLogin, secret: str) -> None:
    """Make an account for the identity, but only together with its membership."""
    now, claimed = timezone.now(), sociallogin.user
    if (invitation := members.invitation_for(secret, now)) is None:
        raise Problem(members.LINK_UNUSABLE)
    names = [claimed.username, claimed.email, claimed.first_name, "user"]
    user = User(
        username=account_adapter().generate_unique_username(names),
        email=next((each.email for each in sociallogin.email_addresses if each.verified), ""),
    )
    user.set_unusable_password()
    with transaction.atomic():
        members.join(invitation, user, now)
        sociallogin.connect(request, user)
    sociallogin.state.pop("next", None)  # It is the link, which is now spent.
    messages.success(request, f"You have joined {invitation.workspace}.")


def _turn_back(request: HttpRequest, why: str) -> NoReturn:
    messages.error(request, why)
    page = "socialaccount_connections" if request.user.is_authenticated else "account_login"
    raise ImmediateHttpResponse(redirect(page))
