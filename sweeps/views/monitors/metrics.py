from django.db import Error
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from sweeps.http.bearer import bearer_token
from sweeps.monitoring import config
from sweeps.monitoring.metrics import Metrics
from sweeps.views.monitors.health import for_monitors


@for_monitors
def metrics(request: HttpRequest) -> HttpResponse:
    token = config.metrics_token()
    if not (token and constant_time_compare(bearer_token(request) or "", token)):
        why = (
            "Send the metrics token as a bearer token."
            if token
            else "No metrics token of 16 characters or more is set."
        )
        return HttpResponse(why, "text/plain", status=401, headers={"WWW-Authenticate": "Bearer"})
    try:
        return HttpResponse(generate_latest(Metrics(timezone.now())), CONTENT_TYPE_PLAIN_0_0_4)
    except Error:
        return HttpResponse("The database is unreachable.", "text/plain", status=503)
