"""The shop passes on what the provider has told it."""

from commerce.models import Order
from tests.commerce.machine.provider import dollars
from tests.support.product import load
from tests.support.records.commerce import order

CONFLICT = 409


def send(api, path, body):
    """For a request that the order's state may rule out."""
    reply = api.send(path, body)
    assert reply.status_code in (200, CONFLICT), reply.text


def send_payment(api, state, way):
    body = {
        "ref": state.ref,
        "provider_ref": state.id,
        "status": state.status,
        "amount": dollars(state.amount),
        "refunded": dollars(state.refunded),
    }
    if state.dispute:
        body |= {"dispute": state.dispute, "dispute_ref": state.dispute_ref}
    if way != "undated":
        body["at"] = state.at.isoformat()
    if way == "import":
        total = dollars(Order.objects.get(ref=state.order).total)
        load(order(state.order, total=total, payments=[body]))
    else:
        api.post(f"/orders/{state.order}/payments", **body)


def send_refund(api, refund, ref):
    body = {name: refund[name] for name in ("payment", "kind", "amount", "status", "at")}
    send(
        api, f"/orders/{refund['order']}/refunds", body | {"ref": ref, "provider_ref": refund["id"]}
    )
