"""Attention's state changes. Take locks in this order: cause, item, key, mailbox, reminder."""

from attention.actions import (
    causes,
    editing,
    flapping,
    items,
    owning,
    people,
    personal,
    planning,
    raising,
    sending,
    setup,
)
