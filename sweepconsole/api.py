"""Mount the domains' operations as one token-authenticated API, with its schema and docs."""

from datetime import datetime
from functools import cache
from typing import Any, Literal, NoReturn

from csp.constants import SELF
from csp.decorators import csp_update
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import URLPattern, path, re_path
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe
from pydantic import BaseModel, Field

import attention.api
import commerce.api
import queries.api
from sweeps.api import errors, history
from sweeps.api.errors import Rejected
from sweeps.api.gate import Request, View, guarded
from sweeps.api.server import Api
from sweeps.db.errors import is_database_outage
from sweeps.views.errors import server_error

DESCRIPTION = """
A token from Settings is for one workspace. Amounts are decimal strings in major units. A time
without an offset is in the workspace's zone. In a body, null means left out, and an unknown field
is an error. In a reply, an empty field may be left out, and new fields may appear. The manual's
page on records says what each field means. Past a token's rate limit, the answer is 429.
[Back to the console](/)
"""

api = Api(
    [*commerce.api.ROUTES, *attention.api.ROUTES, *queries.api.ROUTES, *history.ROUTES],
    title="Sweep Console",
    version="1",
    description=DESCRIPTION.strip(),
    openapi_url=None,
)


class Caller(BaseModel):
    workspace: str
    time_zone: str
    observing: bool = Field(
        description="If true, requests take effect, but no sweep acts and no webhook is sent."
    )
    token: str
    access: Literal["read", "write"]
    expires_at: datetime | None = Field(description="Null if the token never expires.")


@api.get(
    "/", response=Caller, operation_id="check_token", summary="Check the token", tags=["Token"]
)
def check_token(request: Request) -> dict[str, Any]:
    return {
        "workspace": request.workspace.slug,
        "time_zone": request.workspace.time_zone,
        "observing": request.workspace.observing,
        "token": request.token.name,
        "access": request.token.access,
        "expires_at": request.token.expires_at,
    }


def _session_or_token(view: View) -> View:
    def authenticated(request: HttpRequest) -> HttpResponse:
        if request.user.is_authenticated:
            return view(request)
        is_browser = "text/html" in request.headers.get("Accept", "")
        if is_browser and "Authorization" not in request.headers:
            return redirect_to_login(request.path)
        return guarded(view)(request)

    return csrf_exempt(authenticated)


@cache
def _schema() -> dict[str, Any]:
    return api.get_openapi_schema(path_prefix="/api/v1/")


@require_safe
def openapi(request: HttpRequest) -> HttpResponse:
    return JsonResponse(_schema())


@require_safe
def docs(request: HttpRequest) -> HttpResponse:
    return render(request, "sweepconsole/api_docs.html")


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    """Replaces Django's 400 page, which gives no reason and is HTML even for API clients."""
    if is_database_outage(exception):  # Django answers 400 when it cannot save the session.
        return server_error(request)
    why = "The request cannot be read."
    if isinstance(exception, DisallowedHost):
        why = "This server does not answer to that host name. Set SWEEPCONSOLE_URL to its address."
    if request.path.startswith("/api/"):
        return errors.respond(Rejected("malformed", why))
    return HttpResponse(why, "text/plain", status=400)


def not_found(request: Request) -> NoReturn:
    hint = "Leave out the last slash." if request.path.endswith("/") else "See /api/v1/docs."
    raise Rejected("not_found", f"The API has no such address. {hint}")


app_name = "api"

urlpatterns = [
    path("openapi.json", _session_or_token(openapi), name="openapi"),
    # Swagger UI's style sheet embeds its icons as data: URLs.
    path("docs", csp_update({"img-src": [SELF, "data:"]})(_session_or_token(docs)), name="docs"),
    *(
        URLPattern(route.pattern, guarded(route.callback), name=route.name)
        for route in api.urls[0]
        if isinstance(route, URLPattern)
    ),
    re_path("", guarded(not_found)),
]
