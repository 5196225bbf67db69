"""Attention's state changes. To avoid deadlocks, lock in order: item, key, mailbox, reminder."""

from attention.actions import causes, editing, items, people, personal, planning, sending, setup
