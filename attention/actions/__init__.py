"""The only writers of attention's state. Locks go item, key, mailbox, reminder."""

from attention.actions import causes, editing, items, people, personal, planning, sending, setup

__all__ = ["causes", "editing", "items", "people", "personal", "planning", "sending", "setup"]
