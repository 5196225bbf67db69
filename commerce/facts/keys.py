"""Idempotency keys, derived from the records so that a restored backup reuses the same keys."""

from datetime import UTC
from uuid import UUID, uuid5

from commerce.models import Order

_NAMESPACE = UUID("5f0c3b9e-6a51-4d0b-9d47-1c8e2a7f4b63")


def derive(order: Order, *purpose: object) -> str:
    """`created_at` keeps apart two installations that share a provider, a slug and an order ref."""
    parts = (order.workspace.slug, order.ref, order.created_at.astimezone(UTC), *purpose)
    return str(uuid5(_NAMESPACE, "\n".join(map(str, parts))))


def after(key: str) -> str:
    """The key for the next attempt, once the attempt under `key` has been refused."""
    return str(uuid5(_NAMESPACE, key))
