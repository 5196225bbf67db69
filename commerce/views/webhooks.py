from importlib import import_module

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from commerce import actions
from sweeps import Context
from sweeps.toolkit.db import scope
from sweeps.toolkit.errors import Problem


@csrf_exempt
@require_POST
def stripe(request: HttpRequest) -> HttpResponse:
    """Store the event and answer at once. Stripe resends it after any answer but a success."""
    if not settings.STRIPE_WEBHOOK_SECRET:
        return HttpResponse("STRIPE_WEBHOOK_SECRET is not set.", "text/plain", status=404)
    webhooks = import_module("commerce.services.stripe.webhooks")  # The SDK is optional.
    signature = request.headers.get("Stripe-Signature", "")
    try:
        event_id, ref = webhooks.read_event(request.body, signature, settings.STRIPE_WEBHOOK_SECRET)
    except Problem as problem:
        return HttpResponse(str(problem), "text/plain", status=400)
    if ref:
        with scope.within(None):
            actions.notices.receive_notice(event_id, ref, Context(timezone.now(), actor="stripe"))
    return HttpResponse(status=204)
