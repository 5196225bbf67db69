"""Remember how far the provider's list of events has been read."""

from datetime import datetime

from commerce.models import NoticeCursor
from sweeps import Context


def create_cursor(provider: str, *, read_until: datetime, finished_at: datetime) -> None:
    times = {"read_until": read_until, "finished_at": finished_at}
    NoticeCursor.objects.get_or_create(provider=provider, defaults=times)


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
