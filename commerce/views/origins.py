"""Find the links between a cart, its order and the order's grants. Only events record them."""

from typing import TypeVar

from commerce.models import Cart, Grant, Order
from sweeps.toolkit.models import Event
from sweeps.toolkit.pages import parts

Linked = TypeVar("Linked", Cart, Order)


def named_by(record: Cart | Grant | Order, kind: str, model: type[Linked]) -> Linked | None:
    """The cart or order that the record's event of this kind names."""
    events = Event.objects.filter(parts.about(type(record).objects.filter(pk=record.pk)), kind=kind)
    payload = events.values_list("payload", flat=True).first() or {}
    ref = payload.get(model._meta.model_name, "")
    return model.objects.filter(workspace=record.workspace_id, ref=ref).first()
