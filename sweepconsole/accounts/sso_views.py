"""The pages that lead to the OpenID Connect provider, and back from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from allauth.account.decorators import reauthentication_required
from allauth.account.utils import get_next_redirect_url
from allauth.socialaccount.adapter import get_adapter
from allauth.socialaccount.models import SocialAccount
from allauth.socialaccount.providers.base import AuthProcess
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from sweepconsole.accounts.sso import Provider
from sweepconsole.accounts.views import account_page


@require_POST
def start(request: HttpRequest) -> HttpResponse:
    invitation = request.POST.get("invitation", "")[:200]
    return _leave(request, AuthProcess.LOGIN, get_next_redirect_url(request), invitation)


@never_cache
@require_GET
def callback(request: HttpRequest) -> Any:
    with _provider(request) as provider:
        return OAuth2CallbackView.adapter_view(provider.get_oauth2_adapter(request))(request)


@account_page
@login_required
@reauthentication_required(allow_get=True)  # type: ignore[untyped-decorator]
def connection(request: HttpRequest) -> HttpResponse:
    user: Any = request.user
    with _provider(request) as provider:
        connected = SocialAccount.objects.filter(user=user, provider=provider.sub_id)
    if request.method != "POST":
        values = {"identity": connected.first()}
        return render(request, "sweepconsole/accounts/sso.html", values)
    if "disconnect" not in request.POST:
        return _leave(request, AuthProcess.CONNECT)
    if user.has_usable_password():
        connected.delete()
        messages.success(request, "Disconnected.")
    else:
        messages.error(request, "You have no password, so you could not sign in again.")
    return redirect("socialaccount_connections")


def _leave(request: HttpRequest, *state: str | None) -> HttpResponse:
    """A page that refreshes, as the content security policy lets no form redirect elsewhere."""
    with _provider(request) as provider:
        url = provider.redirect(request, *state).url
    page = render(request, "sweepconsole/accounts/leaving.html", {"url": url})
    page["Refresh"] = f"0; url={url}"
    return page


@contextmanager
def _provider(request: HttpRequest) -> Iterator[Provider]:
    """allauth does not expect discovery to fail, or a provider's answer to lack a field."""
    if not settings.SOCIALACCOUNT_PROVIDERS:
        raise Http404
    provider = get_adapter().get_provider(request, Provider.id)
    try:
        yield provider
    except (OSError, KeyError) as error:
        get_adapter().on_authentication_error(request, provider, exception=error)
