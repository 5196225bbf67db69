"""For monitors. Both routes answer without credentials, so they reveal no business data."""

from collections.abc import Callable

from django.contrib.auth.decorators import login_not_required
from django.db import Error, transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from sweeps.models import Schedule
from sweeps.status import health


def for_monitors(view: Callable[[HttpRequest], HttpResponse]) -> Callable[..., HttpResponse]:
    """Whatever a host project requires of its other views: no sign-in, and no transaction."""
    return transaction.non_atomic_requests(login_not_required(never_cache(require_safe(view))))


@for_monitors
def process(request: HttpRequest) -> JsonResponse:
    try:
        Schedule.objects.exists()
    except Error:
        return _no_database()
    return JsonResponse({"status": "ok"})


@for_monitors
def sweeps(request: HttpRequest) -> JsonResponse:
    try:
        checked = health.check(timezone.now())
    except Error:
        return _no_database()
    alarming = any(each.alarming for each in checked)
    states = {each.sweep.name: each.state for each in checked}
    body = {"status": "alarm" if alarming else "ok", "sweeps": states}
    return JsonResponse(body, status=503 if alarming else 200)


def _no_database() -> JsonResponse:
    return JsonResponse({"status": "database unavailable"}, status=503)
