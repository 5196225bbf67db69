"""The routes that monitoring systems poll.

Both health checks answer without credentials, so they reveal no business data.
"""

from collections.abc import Callable

from django.contrib.auth.decorators import login_not_required
from django.db import Error, transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from sweeps.http.bearer import bearer_token
from sweeps.models import Schedule
from sweeps.monitoring import config
from sweeps.monitoring.metrics import Metrics
from sweeps.status import health


def for_monitors(view: Callable[[HttpRequest], HttpResponse]) -> Callable[..., HttpResponse]:
    """Exempt a view from any sign-in or per-request transaction that a host project requires."""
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


@for_monitors
def metrics(request: HttpRequest) -> HttpResponse:
    token = config.metrics_token()
    if not token:
        return _unauthorized("No metrics token of 16 characters or more is set.")
    if not constant_time_compare(bearer_token(request) or "", token):
        return _unauthorized("Send the metrics token as a bearer token.")
    try:
        return HttpResponse(generate_latest(Metrics(timezone.now())), CONTENT_TYPE_PLAIN_0_0_4)
    except Error:
        return HttpResponse("The database is unreachable.", "text/plain", status=503)


def _unauthorized(why: str) -> HttpResponse:
    return HttpResponse(why, "text/plain", status=401, headers={"WWW-Authenticate": "Bearer"})


def _no_database() -> JsonResponse:
    return JsonResponse({"status": "database unavailable"}, status=503)
