import pytest

from commerce.models import Notice
from tests.support.product import ApplicationClient, load, run, serve
from tests.support.records.commerce import minutes, order, payment, payments, status
from tests.support.records.tickets import kinds, open_exceptions
from tests.support.servers.stripe import notify


def paying_by(made, state="pending", **more):
    fresh = payment(state, provider_ref=made["id"], at=minutes(0))
    load(order(due=60, lines=[], payments=[fresh], **more))


def test_an_event_has_its_payment_read_at_once(stripe):
    paying_by(intent := stripe.intent("succeeded"))
    assert notify(intent).status_code == 204
    serve(), serve(), serve("fulfillment")
    assert status() == "fulfilled"


def test_an_events_own_word_counts_for_nothing_and_a_repeat_is_stored_once(stripe):
    paying_by(intent := stripe.intent("processing"))
    assert {notify(intent | {"status": "succeeded"}).status_code for _ in range(2)} == {204}
    run()
    assert (payments(), Notice.objects.count()) == ([("pending", 4000, 0)], 1)


def test_an_intents_event_finds_the_payment_that_names_its_session(stripe):
    intent = stripe.intent("succeeded")
    paying_by(stripe.add("checkout/sessions", status="complete", payment_intent=intent["id"]))
    notify(intent)
    run()
    assert payments() == [("succeeded", 4000, 0)]


def test_a_refund_counts_only_once_it_has_succeeded(stripe):
    intent = stripe.intent("succeeded", latest_charge={"amount_refunded": 700})
    paying_by(intent, "succeeded", status="fulfilled")
    refund = stripe.add("refunds", payment_intent=intent["id"], amount=700, status="pending")
    notify(refund), run()
    assert payments()[0][2] == 0
    refund["status"] = "succeeded"
    notify(refund, "evt_2"), run()
    assert payments()[0][2] == 700


def test_a_dispute_becomes_an_exception(stripe):
    intent = stripe.intent("succeeded")
    paying_by(intent, "succeeded", status="fulfilled")
    notify(stripe.dispute(intent))
    run()
    assert kinds() == ["payment_disputed"]


def test_money_that_no_order_claims_is_one_exception_until_one_does(stripe, travel):
    intent = stripe.intent("succeeded")
    notify(intent), notify(intent, "evt_2"), notify(stripe.intent("canceled"), "evt_3")
    run()
    assert kinds() == []
    travel(minutes=10)
    run()
    [unmatched] = open_exceptions()
    assert (unmatched.kind, unmatched.record_ref) == ("payment_unmatched", intent["id"])
    paying_by(intent)
    travel(minutes=5)
    run()
    assert (kinds(), payments()) == ([], [("succeeded", 4000, 0)])
    travel(days=31)
    assert run("housekeeping")["prune_provider_notices"].done == 3


@pytest.mark.parametrize(
    ("body", "signing", "why"),
    [
        ({}, {"secret": "whsec_other"}, "signature"),
        ({}, {"age": 301}, "signature"),
        ("[]", {}, "not a Stripe event"),
        ("{", {}, "not a Stripe event"),
        ({"object": "payment_intent", "id": "pi_\0"}, {}, "not a Stripe event"),
    ],
)
def test_what_is_unsigned_stale_or_malformed_is_refused(stripe, body, signing, why):
    response = notify(body, **signing)
    assert (response.status_code, why in response.text, Notice.objects.count()) == (400, True, 0)


def test_an_event_about_something_else_is_accepted_and_dropped(stripe):
    response = notify({"object": "product", "id": "prod_1"})
    assert (response.status_code, Notice.objects.count()) == (204, 0)


def test_with_no_secret_set_there_is_no_endpoint():
    assert notify({}, secret="").status_code == 404
    assert ApplicationClient().get("/webhooks/stripe/").status_code == 405
