"""The only writers of attention's state. Locks go item, key, mailbox, reminder."""

from attention.actions import causes, items, personal, planning, sending, setup

__all__ = ["causes", "items", "personal", "planning", "sending", "setup"]
