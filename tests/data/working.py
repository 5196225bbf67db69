"""What must still hold once the populated installation has been restored or upgraded."""

import pytest
from django.db import IntegrityError, connection

from commerce.models import Movement, Order
from sweeps.db.encryption import Secret
from sweeps.declare.passes import catalog
from sweeps.models import Destination, Endpoint, Event, Operation, SweepException, Webhook
from tests.data.populated import ADMIN, PASSWORD, TOKEN
from tests.support.api import new_order
from tests.support.product import ApplicationClient, as_application, manage, run


def assert_the_product_works(sandbox, pages):
    _people_sign_in_and_see(pages)
    _the_token_places_an_order()
    _the_sweeps_finish_what_was_under_way(sandbox)
    _the_database_keeps_its_own_guarantees()


def _people_sign_in_and_see(pages):
    client = ApplicationClient()
    form = {"username": ADMIN, "password": PASSWORD}
    assert client.post("/accounts/login/", form).status_code == 302
    assert {path for path in pages if client.get(path, follow=True).status_code != 200} == set()
    assert "Grüße, 雲" in client.get(Order.objects.get(ref="lapsed").get_absolute_url()).text


def _the_token_places_an_order():
    """Its rows take ids from the sequences."""
    latest = Order.objects.latest("pk").pk
    headers = {"Authorization": f"Bearer {TOKEN}", "Idempotency-Key": "new"}
    client = ApplicationClient(headers=headers)
    assert client.post("/api/v1/orders", new_order("new"), "application/json").status_code == 201
    assert Order.objects.get(ref="new").pk > latest


def _the_sweeps_finish_what_was_under_way(sandbox):
    assert manage("rotate_key").code == 0  # It can read every credential.
    for model in (Endpoint, Destination):
        model.objects.update(url=Secret.of(f"{sandbox.url}/webhooks"))
    waiting = [*Webhook.objects.filter(status="pending").values_list("pk", flat=True)]
    key = Operation.objects.get(pass_name__startswith="fulfillment.", finished_at=None).key
    sandbox.requests.clear()
    results = [result for sweep in catalog for result in run(sweep).values()]

    assert [(each.name, each.note) for each in results if each.pass_failed] == []
    assert Order.objects.get(ref="unheard").status == "fulfilled"
    assert key in sandbox.keys("")
    assert {each.status for each in Webhook.objects.filter(pk__in=waiting)} == {"delivered"}
    assert Order.objects.filter(ref__startswith="held-", status="void").count() == 1  # Released.
    assert SweepException.objects.open().get(kind="record_failed").record_ref == "poisoned"


def _the_database_keeps_its_own_guarantees():
    for ledger in (Event, Movement):
        with pytest.raises(IntegrityError, match="append-only"):
            ledger.objects.update(kind="forged")
    if connection.vendor == "postgresql":
        with as_application():
            assert not Order.objects.exists()
