"""The adapter against localstripe, with the storefront's side played by the official SDK."""

from datetime import timedelta

import pytest
from stripe import CardError, StripeClient

from tests.support.product import load, run_all, tune
from tests.support.records.commerce import (
    adjustment,
    counters,
    order,
    payment,
    payments,
    status,
    stock,
)
from tests.support.records.tickets import kinds
from tests.support.servers.stripe import KEY, SECRET, localstripe, notify

GOOD, DECLINED = "4242424242424242", "4000000000000341"


@pytest.fixture(scope="module")
def url():
    with localstripe() as address:
        yield address


@pytest.fixture
def api(url, configure):
    configure(
        STRIPE_API_KEY=KEY, STRIPE_WEBHOOK_SECRET=SECRET, STRIPE_API_URL=url, STRIPE_RATE=10_000
    )
    load(stock())
    # localstripe cannot filter its list of events by time or by several types.
    tune("checkout.catch_up_on_provider_events", after=timedelta(days=1))
    return StripeClient(KEY, base_addresses={"api": url}).v1


def checkout(api, number=GOOD, *, confirm=True, **more):
    card = {"number": number, "exp_month": 1, "exp_year": 2050, "cvc": "123"}
    method = api.payment_methods.create({"type": "card", "card": card})
    terms = {"amount": 4000, "currency": "usd", "payment_method": method.id}
    intent = api.payment_intents.create(terms | more)
    load(order(payments=[payment("pending", provider_ref=intent.id)]))
    if confirm:
        api.payment_intents.confirm(intent.id)
    return lambda: api.payment_intents.retrieve(intent.id)


def test_a_payment_that_we_never_heard_of_is_found(api):
    checkout(api)
    run_all(2)
    assert (status(), payments(), kinds()) == ("fulfilled", [("succeeded", 4000, 0)], [])


def test_an_unpaid_intent_is_cancelled_and_then_the_order_is_voided(api):
    intent = checkout(api, confirm=False)
    run_all(2)
    assert (intent().status, status(), counters()) == ("canceled", "void", (10, 0))


def test_a_declined_intent_could_still_be_paid_so_it_is_cancelled_too(api):
    intent = checkout(api, DECLINED, confirm=False)
    with pytest.raises(CardError):
        api.payment_intents.confirm(intent().id)
    run_all(2)
    assert (intent().status, status()) == ("canceled", "void")


def test_an_authorization_is_captured_after_fulfillment(api):
    intent = checkout(api, capture_method="manual")
    run_all()
    assert (status(), intent().status) == ("fulfilled", "requires_capture")
    run_all()
    assert (intent().status, payments()) == ("succeeded", [("succeeded", 4000, 0)])


def test_our_refund_and_one_made_at_stripe_are_each_recorded_once(api):
    intent = checkout(api)().id
    run_all()
    load(order(adjustments=[adjustment("10.00")]), flags=["--update"])
    run_all(2)
    notify(api.refunds.create({"payment_intent": intent, "amount": 500}).to_dict())
    run_all()
    made = api.refunds.list({"payment_intent": intent}).data
    assert (sorted(each.amount for each in made), payments()[0][2]) == ([500, 1000], 1500)
