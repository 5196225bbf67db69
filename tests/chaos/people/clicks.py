"""An operator's clicks. One that meets an outage is not tried again."""

import secrets
from contextlib import suppress

import httpx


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
