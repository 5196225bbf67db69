"""An operator's clicks. One that meets an outage is not tried again."""

import secrets
from contextlib import suppress

import httpx

# A delivery's answer was lost, and then its money went back. Sending it again to learn its outcome
# could ship it unpaid, so the product asks a person. It may not ask about any other order.
IN_DOUBT = """
SELECT json_build_array(e.id, o.id, o.ref, o.status)
FROM sweeps_sweepexception e JOIN commerce_order o ON o.ref = e.record_ref
WHERE e.closed_at IS NULL AND e.message LIKE 'The outcome of deliver %the record has changed since%'
  AND EXISTS (
    SELECT FROM commerce_payment
    WHERE order_id = o.id AND (returned_at IS NOT NULL OR dispute = 'lost')
  )
"""


def press(world, path, form=None):
    csrf, session = secrets.token_hex(16), world.credentials["session"]
    headers = {"Cookie": f"sessionid={session}; csrftoken={csrf}", "X-CSRFToken": csrf}
    with suppress(httpx.TransportError):
        reply = world.http.post(f"{world.url}{path}", data=form, headers=headers)
        assert not reply.is_client_error, f"{path} answered {reply.status_code}."


def write_off(world, order, amount):
    [pk] = world.insist("SELECT id FROM commerce_order WHERE ref = %s", order)
    form = {"record": pk, "action": "Write off", "note": "The buyer cannot be reached."}
    press(world, "/records/commerce.order/act/", form | {f"order-{pk}-write-off-amount": amount})


def check_at_the_warehouse(world):
    """Do as the exception of each delivery in doubt says."""
    note = {"note": "Checked at the warehouse."}
    for exception, pk, ref, status in world.insist(IN_DOUBT):
        sent = {each["order"] for each in world.sandbox("/books").json()["deliveries"]}
        if ref in sent and status != "fulfilled":
            form = {"record": pk, "action": "Mark as delivered"}
            press(world, "/records/commerce.order/act/", form | note)
        else:
            press(world, f"/exceptions/{exception}/resolve/", note)
