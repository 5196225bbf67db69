"""Idempotency keys follow from the records, so a restored backup repeats a call under its key."""

from datetime import UTC
from uuid import UUID, uuid5

from commerce.models import Order
from sweeps.toolkit.db import load

_NAMESPACE = UUID("5f0c3b9e-6a51-4d0b-9d47-1c8e2a7f4b63")


def derive(order: Order, *purpose: object) -> str:
    """The order's time tells it from a namesake in another installation at the same provider."""
    load(order, "workspace")
    parts = (order.workspace.slug, order.ref, order.created_at.astimezone(UTC), *purpose)
    return str(uuid5(_NAMESPACE, "\n".join(map(str, parts))))


def after(key: str) -> str:
    """The key of the next try, once this one has been refused."""
    return str(uuid5(_NAMESPACE, key))
