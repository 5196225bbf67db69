"""Read Stripe's list of events, so that a change there is noticed even with no webhook.

A page's notices and the cursor commit together, so a failure loses no event. An event that is read
twice, or that a webhook also delivered, is stored once.
"""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import Exists, Q

from commerce import actions, services
from commerce.models import NoticeCursor
from commerce.services import own
from commerce.services.messages import NoticePage
from sweeps import Call, Context, Later

OVERLAP = timedelta(minutes=5)  # Allows for clocks that differ, and events that are listed late.
ATTEMPTS = 30 * 24  # Hourly, for as long as Stripe keeps an event.
PAGES_PER_RUN = 10  # The sweep's other passes wait meanwhile.


def _default_is_stripe(context: Context) -> Q:
    offered = services.has_default("accounting") and hasattr(
        services.accounting(None), "list_notices"
    )
    return Q(pk__isnull=False) if offered else Q(pk__in=[])


def _is_stripe(context: Context) -> Q:
    """A retired account is not read. Its payments are still looked up at growing intervals."""
    is_current = Q(connection__kind=own.STRIPE, connection__retired_at=None)
    return is_current | Q(_default_is_stripe(context), connection=None)


WITH_STRIPE: dict[str, Any] = {"Accounting is Stripe": _is_stripe}
TO_START: dict[str, Any] = {
    "The default Accounting is Stripe": _default_is_stripe,
    "Reading has not started yet": ~Exists(NoticeCursor.objects.filter(connection=None)),
}


class CatchUp:
    def prepare(self, cursor: NoticeCursor, context: Context) -> Call:
        actions.cursors.start_round(cursor, context)
        return _next_page(cursor, number=1)

    def call(self, call: Call) -> Any:
        since, after = datetime.fromisoformat(call.request["since"]), call.request["after"]
        page = services.adapter("accounting", call.connection).list_notices(since, after)
        return NoticePage.read(page).model_dump()

    def settle(
        self, cursor: NoticeCursor, call: Call, answer: Any, context: Context
    ) -> Call | Later | None:
        page = NoticePage.read(answer)
        for event_id, provider_ref in page.notices.items():
            actions.notices.receive_notice(event_id, provider_ref, context)
        actions.cursors.advance_cursor(cursor, page.after, context)
        if not page.after:
            return None
        if call.request["number"] < PAGES_PER_RUN:
            return _next_page(cursor, call.request["number"] + 1)
        return Later(context.now, "There are more events to read.")


def _next_page(cursor: NoticeCursor, number: int) -> Call:
    since = (cursor.read_until - OVERLAP).isoformat()
    request = {"since": since, "after": cursor.last_event_id, "number": number}
    return Call("list_notices", request, lookup=True)
