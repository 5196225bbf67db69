"""For monitors. Both routes answer without credentials, so they reveal no business data."""

from django.db import Error
from django.http import HttpRequest, JsonResponse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from sweeps import health
from sweeps.models import Schedule


@never_cache
@require_safe
def process(request: HttpRequest) -> JsonResponse:
    try:
        Schedule.objects.exists()
    except Error:
        return _no_database()
    return JsonResponse({"status": "ok"})


@never_cache
@require_safe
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
