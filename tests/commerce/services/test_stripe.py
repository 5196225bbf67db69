"""The adapter against our own fake: sessions, billing, lost replies and bad answers."""

import json
import time

import pytest

from commerce.models import Order, Payment
from tests.support.product import load, run, run_all, told
from tests.support.records.commerce import (
    adjustment,
    billed_order,
    minutes,
    order,
    payment,
    payments,
    status,
    stock,
)
from tests.support.records.tickets import kinds, open_exceptions
from tests.support.servers.stripe import KEY, notify

pytestmark = pytest.mark.sqlite  # These are about the adapters, which touch no database.


@pytest.fixture(autouse=True)
def shelf():
    load(stock())


def paying_by(made, state="pending", **more):
    load(order(payments=[payment(state, provider_ref=made["id"])], **more))


def session(stripe, **more):
    return stripe.add("checkout/sessions", amount_total=4000, currency="usd", **more)


def test_a_paid_session_is_followed_to_its_intent(stripe):
    paying_by(session(stripe, status="complete", payment_intent=stripe.intent("succeeded")["id"]))
    run_all()
    assert status() == "fulfilled"


def test_an_open_session_is_expired_and_its_intent_is_not_cancelled(stripe):
    started = session(stripe, payment_intent=stripe.intent("requires_payment_method")["id"])
    paying_by(started)
    run_all(2)
    assert (stripe.posts, status()) == ([f"/v1/checkout/sessions/{started['id']}/expire"], "void")


def test_a_processing_payment_is_waited_for_past_the_deadline(stripe, travel):
    paying_by(intent := stripe.intent("processing"))
    run_all(2)
    assert (status(), kinds()) == ("pending", [])
    intent["status"] = "succeeded"
    travel(minutes=5)
    run_all()
    assert status() == "fulfilled"


def test_an_authorizations_deadline_is_the_charges_own(stripe):
    card = {"type": "card", "card": {"capture_before": int(time.time()) + 3600}}
    paying_by(stripe.intent("requires_capture", latest_charge={"payment_method_details": card}))
    run(), run("reconciler")
    assert (payments(), kinds()) == ([("authorized", 4000, 0)], ["payment_unresolved"])


@pytest.mark.parametrize(
    ("intent", "cause"),
    [
        ({"status": "on_hold"}, "unknown status 'on_hold'"),
        ({"amount": 999}, "for 9.99 USD"),
        ({"currency": "eur"}, "for 40.00 EUR"),
        ({"amount": None}, "no amount and currency"),
        ({"id": "pi_missing"}, "No such object"),
    ],
)
def test_a_wrong_intent_changes_nothing_here_or_there(stripe, intent, cause):
    made = stripe.intent("requires_payment_method")
    made.update(intent)
    paying_by(made)
    run_all()
    [failure] = open_exceptions()
    assert (cause in failure.message, status(), stripe.posts) == (True, "pending", [])


def test_a_payment_with_no_provider_ref_goes_to_a_person(stripe):
    load(order(payments=[payment("uncertain")]))
    run_all()
    assert ("has no provider_ref" in open_exceptions(parked=True)[0].message, status()) == (
        True,
        "pending",
    )


@pytest.mark.parametrize(
    ("canned", "kind", "cause"),
    [
        ((401, json.dumps({"error": {"message": KEY[:-4]}})), "service_unavailable", "is wrong"),
        ((429, "{}"), "service_unavailable", "answered 429"),
        ((500, "{}"), "service_unavailable", "answered 500"),
        ((200, "<html>"), "record_failed", "cannot be read"),
        ((200, " " * 2_000_000), "record_failed", "more than 1,000,000 bytes"),
    ],
    ids=["key", "busy", "down", "markup", "huge"],
)
def test_errors_are_told_apart(stripe, canned, kind, cause):
    load(*(order(n, payments=[payment("pending", ref=n, provider_ref=f"pi_{n}")]) for n in "abc"))
    stripe.canned = canned
    run()
    found = open_exceptions()[0]
    assert (found.kind, cause in found.message, "sk_test" in found.message) == (kind, True, False)


@pytest.mark.parametrize(
    ("currency", "amount", "sent"),
    [
        ("USD", "40.10", 4010),
        ("JPY", "500", 500),
        ("ISK", "500", 50_000),
        ("UGX", "500", 50_000),
        ("HUF", "500.50", 50_050),
        ("KWD", "5.120", 5120),
    ],
)
def test_amounts_are_sent_in_stripes_own_units(stripe, customer, currency, amount, sent):
    load(billed_order("o1", (-1, amount), currency=currency, total=amount))
    run_all()
    assert (stripe.charges, status(), kinds()) == ([sent], "fulfilled", [])


@pytest.mark.parametrize(("lost", "hours"), [("intents", 1), ("confirm", 1), ("confirm", 25)])
def test_a_lost_reply_makes_one_intent_and_one_charge(stripe, customer, travel, lost, hours):
    load(billed_order("o1", (-1, "40.00")))
    stripe.lose = lost
    run_all()
    travel(hours=hours)
    if hours > 24:
        stripe.answers.clear()
    run_all(2)
    assert (len(stripe.all("payment_intents")), stripe.charges) == (1, [4000])
    assert (status(), kinds()) == ("fulfilled", [])


def test_with_no_id_after_23_hours_it_goes_to_a_person(stripe, customer, travel):
    load(billed_order("o1", (-1, "40.00")))
    stripe.lose = "intents"
    run()
    travel(hours=23)
    run(), run()
    assert "may have forgotten its key" in open_exceptions(parked=True)[0].message
    assert (stripe.posts, stripe.charges) == (["/v1/payment_intents"], [])


def test_after_a_decline_the_next_try_is_a_new_intent(stripe, customer, travel):
    customer["invoice_settings"]["default_payment_method"] = "pm_declined"
    load(billed_order("o1", (-1, "40.00")))
    run_all()
    assert kinds() == ["billing_failed"]
    customer["invoice_settings"]["default_payment_method"] = "pm_good"
    travel(days=1)
    run_all()
    assert (len(stripe.all("payment_intents")), stripe.charges, kinds()) == (2, [4000], [])


@pytest.mark.parametrize("lost", ["invoices", "invoiceitems", "send"])
def test_an_invoice_is_sent_once_and_its_payment_is_found(stripe, customer, travel, lost):
    load(billed_order())
    stripe.lose = lost
    run()
    travel(minutes=2)
    run()
    [invoice] = stripe.all("invoices", status="open", collection_method="send_invoice")
    assert (invoice["subtotal"], Order.objects.get().balance) == (4000, 4000)

    stripe.pay(invoice)
    notify(invoice)
    run_all()
    assert (status(), Payment.objects.get().provider_ref) == (
        "fulfilled",
        stripe.intent_of(invoice)["id"],
    )


@pytest.mark.parametrize(
    ("kind", "book", "amount"),
    [("refund", "refunds", 1000), ("credit", "balance_transactions", -1000)],
)
def test_an_adjustment_whose_reply_and_key_are_lost_is_found_by_its_metadata(
    stripe, customer, travel, kind, book, amount
):
    fulfilled = {"status": "fulfilled", "billing_account": customer["id"]}
    paying_by(
        stripe.intent("succeeded"), "succeeded", adjustments=[adjustment(kind=kind)], **fulfilled
    )
    stripe.lose = book
    run("reconciler")
    travel(hours=25)
    stripe.answers.clear()
    run("reconciler")
    assert ([each["amount"] for each in stripe.all(book)], payments()[0][2]) == ([amount], 1000)


def test_an_intent_that_a_session_made_is_ended_through_its_session(stripe):
    intent = stripe.intent("requires_payment_method")
    started = session(stripe, payment_intent=intent["id"])
    paying_by(intent)
    run_all(2)
    assert (started["status"], status()) == ("expired", "void")


@pytest.mark.parametrize("reported", [False, True])
def test_an_installment_imported_with_its_intent_is_not_charged_again(stripe, customer, reported):
    made = {"provider_ref": stripe.intent("succeeded")["id"]}
    charged = [{"due_at": minutes(-10), "amount": "40.00", **made}]
    load(billed_order(installments=charged, payments=[payment("failed", **made)] * reported))
    run_all()
    assert (stripe.posts, payments(), kinds()) == ([], [("succeeded", 4000, 0)], [])


def test_an_invoice_imported_with_its_id_is_not_sent_again(stripe, customer):
    stripe.send(sent := stripe.draft(customer["id"], subtotal=4000))
    load(billed_order(invoice={"provider_ref": sent["id"]}))
    run_all()
    assert (stripe.posts, Order.objects.get().balance, kinds()) == ([], 4000, [])


def test_the_settings_page_tries_the_key_and_changes_nothing(stripe, sign_in):
    said = told(sign_in("staff"), "/settings/services/accounting/test/", {})
    assert ("Stripe accepted the key" in said, stripe.posts) == (True, [])
