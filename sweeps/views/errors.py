"""The pages for HTTP errors 403, 404 and 500."""

import sys

from django.contrib.messages import get_messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string

from sweeps.db.errors import explain_outage, is_database_outage

TEMPLATE = "sweeps/error.html"


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    detail = str(exception) or "Your account may not do this."
    return render(request, TEMPLATE, {"title": "Not allowed", "detail": detail}, status=403)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    detail = "There is no such page, or it belongs to a workspace that you are not a member of."
    return render(request, TEMPLATE, {"title": "Not found", "detail": detail}, status=404)


def server_error(request: HttpRequest) -> HttpResponse:
    """Django does not pass the error to this view, so read it from `sys.exception()`."""
    # Discard any success message: it was queued before the commit, which may be what failed.
    list(get_messages(request))
    status, title, detail = 500, "Something went wrong", "The server has logged why."
    if is_database_outage(error := sys.exception()):
        status, title = 503, "Not available"
        detail = f"{explain_outage(error)} Try again once that has passed."
    page = render_to_string(TEMPLATE, {"title": title, "detail": detail})
    return HttpResponse(page, status=status)
