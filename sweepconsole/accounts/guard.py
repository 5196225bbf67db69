"""Check every request's second factor, so that no way of signing in can skip it.

A session lists the factors that its account had when the person last proved or changed one. If the
account's factors differ from that list, the session ends, as it does after a new password.
"""

from collections.abc import Callable

from django.contrib.auth import logout
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from sweepconsole.accounts import factors
from sweeps.tenancy.access import Access

View = Callable[[HttpRequest], HttpResponse]

PROVED = "second_factors"  # A session key.
# The pages of one's own account, and the routes that give a session no workspace's data.
OPEN = ("/accounts/", "/api/", "/healthz", "/metrics", "/webhooks/stripe/")


def note_proof(request: HttpRequest, user: User) -> None:
    request.session[PROVED] = factors.ids(user)


def second_factor(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        if request.user.is_authenticated:
            ids = factors.ids(request.user)
            if ids != request.session.get(PROVED, []):
                logout(request)
            elif not ids and _needs_one(request):
                # On a 401, a page that refreshes itself shows a notice, and keeps typed input.
                is_refresh = "HX-Request" in request.headers
                return HttpResponse(status=401) if is_refresh else redirect("mfa_index")
        return get_response(request)

    return middleware


def _needs_one(request: HttpRequest) -> bool:
    is_open = request.path_info.startswith(OPEN)
    return not is_open and factors.required_by(Access.of(request)).exists()
