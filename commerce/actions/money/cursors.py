"""Remember how far each Stripe account's list of events has been read."""

from datetime import timedelta

from commerce.models import NoticeCursor
from sweeps import Context
from sweeps.toolkit.models import Connection

EVERY = timedelta(minutes=15)
FIRST_LOOK_BACK = timedelta(hours=1)  # The whole list would trigger a month's worth of lookups.


def create_cursor(connection: Connection | None, context: Context) -> None:
    times = {"read_until": context.now - FIRST_LOOK_BACK, "finished_at": context.now - EVERY}
    NoticeCursor.objects.get_or_create(provider="Stripe", connection=connection, defaults=times)


def start_round(cursor: NoticeCursor, context: Context) -> None:
    if cursor.round_started_at is None:
        cursor.round_started_at = context.now
        cursor.save(update_fields=["round_started_at"])


def advance_cursor(cursor: NoticeCursor, last_event_id: str, context: Context) -> None:
    """An empty `last_event_id` means that the last page was read, which ends the round."""
    cursor.last_event_id = last_event_id
    if not last_event_id:
        cursor.read_until = cursor.round_started_at or cursor.read_until
        cursor.round_started_at, cursor.finished_at = None, context.now
    cursor.save()
