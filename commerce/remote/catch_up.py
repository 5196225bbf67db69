"""Read Stripe's list of events, so that a change there is noticed even with no webhook.

A page's notices and the cursor commit together, so a failure loses no event. An event that is read
twice, or that a webhook also delivered, is stored once.
"""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import Exists, Q

from commerce import actions, services
from commerce.models import NoticeCursor
from commerce.services.messages import NoticePage
from sweeps import Call, Context, Later

EVERY = timedelta(minutes=15)
FIRST_LOOK_BACK = timedelta(hours=1)  # The whole list would trigger a month's worth of lookups.
OVERLAP = timedelta(minutes=5)  # Allows for clocks that differ, and events that are listed late.
ATTEMPTS = 30 * 24  # Hourly, for as long as Stripe keeps an event.
PAGES_PER_RUN = 10  # The sweep's other passes wait meanwhile.


def _has_event_list(context: Context) -> Q:
    offered = services.configured("accounting") and hasattr(services.accounting(), "list_notices")
    return Q(pk__isnull=False) if offered else Q(pk__in=[])


WITH_STRIPE: dict[str, Any] = {"Accounting is Stripe": _has_event_list}
TO_START = WITH_STRIPE | {"Reading has not started yet": ~Exists(NoticeCursor.objects.all())}


def start(context: Context) -> None:
    actions.cursors.create_cursor(
        "Stripe", read_until=context.now - FIRST_LOOK_BACK, finished_at=context.now - EVERY
    )


class CatchUp:
    def prepare(self, cursor: NoticeCursor, context: Context) -> Call:
        actions.cursors.start_round(cursor, context)
        return _next_page(cursor, number=1)

    def call(self, call: Call) -> Any:
        since, after = datetime.fromisoformat(call.request["since"]), call.request["after"]
        page = services.adapter("accounting").list_notices(since, after)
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
