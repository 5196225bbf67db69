import pytest

from commerce.models import Order, Payment
from tests.support.product import act, run_all


@pytest.fixture
def click(sign_in):
    """Submit a form of the only order, or of another record."""
    client = sign_in("operator")

    def submit(action, record=None, **fields):
        if action == "Refund":
            fields = {"ref": "r1", "payment": Payment.objects.get().pk, "how": "refund"} | fields
        return act(client, record or Order.objects.get(), action, **fields)

    submit.client = client
    return submit


@pytest.fixture
def delivered(shop, sandbox, travel):
    """An order for $40 that was paid at the provider, and delivered a minute ago."""
    shop.order(), shop.pay(provider_ref=sandbox.pay()["id"]), run_all()
    assert sandbox.delivered == ["o1"]
    travel(minutes=1)
