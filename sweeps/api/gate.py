"""Authenticate each API request, limit its rate and size, and turn errors into problem details.

This runs before django-ninja, so a wrong path or method reveals nothing without a token, and is
answered like any other error.
"""

import logging
import select
from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from django.core.exceptions import SuspiciousOperation
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, UnreadablePostError
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt

from sweeps import Context
from sweeps.actions import tokens
from sweeps.api import errors, throttle
from sweeps.api.errors import Rejected
from sweeps.db import retries
from sweeps.engine import preflight
from sweeps.http.bearer import bearer_token
from sweeps.models import Token, Workspace
from sweeps.problems import Problem

logger = logging.getLogger(__name__)

LARGEST_BODY = 2_000_000

View = Callable[..., HttpResponse]


class Request(HttpRequest):
    """An authenticated request."""

    token: Token
    workspace: Workspace
    context: Context


def guarded(view: View) -> View:
    @csrf_exempt  # The API accepts no cookies.
    @never_cache
    @wraps(view)
    def gate(request: HttpRequest, **path: Any) -> HttpResponse:
        try:
            return _serve(view, _authenticate(request), path)
        except Problem as problem:
            return errors.respond(problem)
        except SuspiciousOperation:
            return errors.respond(Rejected("malformed", "The query string has too many parts."))
        except (OperationalError, InterfaceError, retries.DatabaseUnavailable) as error:
            logger.error("%s", preflight.database_problem(error))
            return errors.respond(errors.unavailable(error))
        except Exception:
            logger.exception("%s %r failed.", request.method, request.path)
            message = "The server failed, and has logged why. It is safe to send the request again."
            return errors.respond(Rejected("server_error", message))

    return gate


def has_hung_up(request: HttpRequest) -> bool:
    """Whether the client has closed its connection. Only gunicorn on Linux lets us see that."""
    if (client := request.META.get("gunicorn.socket")) is None:
        return False
    poll = select.poll()
    poll.register(client, getattr(select, "POLLRDHUP", 0))
    return bool(poll.poll(0))


def _authenticate(plain: HttpRequest) -> Request:
    token, now = None, timezone.now()
    if (secret := bearer_token(plain)) is not None:
        token = retries.retry_transient(lambda: tokens.find(secret, now))
    if token is None:
        hint = "" if secret is None else "The token is unknown, or was revoked. "
        message = f"{hint}Send a token from Settings, as `Authorization: Bearer swc_...`."
        raise Rejected("unauthenticated", message, WWW_Authenticate="Bearer")
    if token.has_expired(now):
        message = f"The token {token.name!r} expired at {token.expiry}. Issue another in Settings."
        raise Rejected("token_expired", message, WWW_Authenticate='Bearer error="invalid_token"')
    throttle.admit(token, timezone.now())
    request = cast(Request, plain)
    request.token, request.workspace = token, token.workspace
    return request


def _serve(view: View, request: Request, path: dict[str, Any]) -> HttpResponse:
    _read_body(request)
    with timezone.override(request.workspace.zone):  # For times without an offset.
        response = view(request, **path)
    if response.status_code == 405:
        if request.method == "POST" and any("/" in str(part) for part in path.values()):
            # A ref may contain slashes, so a misspelled operation is routed as part of a ref.
            operation = request.path.rpartition("/")[2][:80]
            raise Rejected("not_found", f"There is no operation {operation!r}. See /api/v1/docs.")
        allowed = ", ".join(sorted(response["Allow"].split(", ")))
        raise Rejected("method_not_allowed", f"This address takes {allowed}.", Allow=allowed)
    return response


def _read_body(request: Request) -> None:
    length = request.headers.get("Content-Length", "")
    if "Transfer-Encoding" in request.headers and not length:
        raise Rejected("length_required", "Send a Content-Length. A chunked body is not read.")
    if length.isdecimal() and int(length) > LARGEST_BODY:
        raise Rejected("too_large", f"The body is over the limit of {LARGEST_BODY:,} bytes.")
    try:
        is_whole = len(request.body) == int(length or 0)
    except (UnreadablePostError, ValueError):
        is_whole = False
    if not is_whole:
        raise Rejected("malformed", "The body is not as long as its Content-Length says.")
