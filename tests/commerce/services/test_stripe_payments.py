"""What the adapter reads from a payment at Stripe, and what it does to one."""

import time
from decimal import Decimal

import pytest

from commerce.services.stripe import pacing
from commerce.services.stripe.accounting import StripeAccounting
from sweeps import GiveUp
from sweeps.toolkit.errors import BadAnswer
from tests.support.servers.stripe import KEY
from tests.support.servers.stripe_requests import payment_of, refund_of

pytestmark = pytest.mark.sqlite  # These are about the adapters, which touch no database.

BOUNCED = {"message": "No funds.", "payment_method": {"type": "us_bank_account"}}
DECLINED = {"message": "Declined.", "payment_method": {"type": "card"}}


def session(stripe, **more):
    return stripe.add("checkout/sessions", amount_total=4000, currency="usd", **more)


@pytest.mark.parametrize("status", ["succeeded", "processing", "requires_capture"])
def test_a_plain_payment_takes_one_read_and_says_that_nothing_is_refunded(stripe, adapter, status):
    found = adapter.find_payment(payment_of(stripe.intent(status)["id"]))
    assert (found.refunded, found.dispute, len(stripe.gets)) == (0, None, 1)


@pytest.mark.parametrize(
    ("status", "state", "taken"),
    [
        ("warning_needs_response", "inquiry", 0),
        ("warning_under_review", "inquiry", 0),
        ("warning_closed", "won", 0),
        ("needs_response", "open", 0),
        ("under_review", "open", 0),
        ("appeal_under_review", "open", 0),
        ("won", "won", 0),
        ("lost", "lost", 40),
    ],
)
def test_a_dispute_is_read_with_its_state(stripe, adapter, status, state, taken):
    dispute = stripe.dispute(intent := stripe.intent("succeeded"), status)
    found = adapter.find_payment(payment_of(intent["id"]))
    assert (found.dispute, found.dispute_ref, found.charged_back) == (state, dispute["id"], taken)


@pytest.mark.parametrize(("case", "state"), [("block", "won"), ("resolution", "lost")])
def test_a_prevented_dispute_costs_money_only_if_the_buyer_was_repaid(stripe, adapter, case, state):
    details = {"card": {"case_type": case}}
    stripe.dispute(
        intent := stripe.intent("succeeded"), "prevented", payment_method_details=details
    )
    assert adapter.find_payment(payment_of(intent["id"])).dispute == state


def test_a_second_dispute_is_named_and_the_first_ones_loss_stays(stripe, adapter):
    stripe.dispute(intent := stripe.intent("succeeded"), "lost", amount=1500)
    second = stripe.dispute(intent, amount=2500)
    found = adapter.find_payment(payment_of(intent["id"]))
    assert (found.dispute, found.dispute_ref, found.charged_back) == ("open", second["id"], 15)


@pytest.mark.parametrize("dispute", [{"amount": 4100}, {"amount": 3500, "currency": "eur"}])
def test_a_loss_at_another_exchange_rate_takes_just_the_payment(stripe, adapter, dispute):
    stripe.dispute(intent := stripe.intent("succeeded"), "lost", **dispute)
    assert adapter.find_payment(payment_of(intent["id"])).charged_back == 40


def test_a_dispute_with_an_unknown_status_is_not_guessed_at(stripe, adapter):
    stripe.dispute(intent := stripe.intent("succeeded"), "in_arbitration")
    with pytest.raises(BadAnswer, match="unknown status 'in_arbitration'"):
        adapter.find_payment(payment_of(intent["id"]))


def test_only_what_is_owed_is_captured_and_only_once(stripe, adapter):
    intent = stripe.intent("requires_capture")
    asked = payment_of(intent["id"], status="authorized", capture_amount=Decimal(30))
    adapter.capture(asked, "first")
    found = adapter.capture(asked, "second")
    assert (stripe.charges, found.amount, found.authorized, found.refunded) == ([3000], 30, 40, 0)


def test_a_smaller_payment_is_not_taken_for_a_partial_capture(stripe, adapter):
    anothers = stripe.intent("succeeded", amount=3000)
    with pytest.raises(BadAnswer, match=r"for 30\.00 USD"):
        adapter.capture(payment_of(anothers["id"], status="authorized"), "key")


@pytest.mark.parametrize(("booked", "refunded"), [(4000, 0), (3000, 10)])
def test_the_rest_that_an_old_api_version_releases_is_no_refund(stripe, adapter, booked, refunded):
    booking = stripe.add("balance_transactions", object="balance_transaction", amount=booked)
    charge = {"balance_transaction": booking["id"]}
    intent = stripe.intent("succeeded", amount_received=3000, latest_charge=charge)
    stripe.refund(intent, 1000)
    assert adapter.find_payment(payment_of(intent["id"])).refunded == refunded


@pytest.mark.parametrize("by_session", [False, True])
def test_a_bank_debit_that_is_processing_is_never_cancelled(stripe, adapter, by_session):
    named = intent = stripe.intent("processing")
    if by_session:
        named = session(stripe, status="complete", payment_intent=intent["id"])
    assert (adapter.cancel(payment_of(named["id"]), "key").status, stripe.posts) == ("pending", [])


@pytest.mark.parametrize(
    ("status", "payment_status", "ours"),
    [
        ("open", "unpaid", "pending"),
        ("complete", "unpaid", "pending"),
        ("complete", "paid", "succeeded"),
        ("expired", "unpaid", "cancelled"),
    ],
)
def test_a_session_is_paid_only_if_its_payment_status_says_so(
    stripe, adapter, status, payment_status, ours
):
    named = session(stripe, status=status, payment_status=payment_status)
    assert adapter.find_payment(payment_of(named["id"])).status == ours


def test_a_session_that_took_no_money_does_not_pay_an_order(stripe, adapter):
    named = session(stripe, status="complete", payment_status="no_payment_required")
    with pytest.raises(GiveUp, match="takes no money"):
        adapter.find_payment(payment_of(named["id"]))


@pytest.mark.parametrize(
    ("status", "error", "ours"),
    [("complete", BOUNCED, "failed"), ("open", BOUNCED, "pending"), ("open", DECLINED, "pending")],
)
def test_a_failure_is_final_only_once_its_session_is_complete(stripe, adapter, status, error, ours):
    intent = stripe.intent("requires_payment_method", last_payment_error=error)
    named = session(stripe, status=status, payment_status="unpaid", payment_intent=intent["id"])
    assert {adapter.find_payment(payment_of(e["id"])).status for e in (intent, named)} == {ours}


def test_a_charges_id_is_followed_to_its_intent(stripe, adapter):
    charge = stripe.add("charges", payment_intent=stripe.intent("succeeded")["id"])
    assert adapter.find_payment(payment_of(charge["id"])).id == charge["payment_intent"]


def test_another_providers_ref_finds_nothing_and_costs_no_read(stripe, adapter):
    asked = payment_of("PAYID-123")
    found = adapter.find_payment(asked), adapter.find_refund(refund_of(asked))
    assert (found, stripe.gets) == ((None, None), [])


@pytest.mark.parametrize("by_id", [False, True])
def test_a_refund_that_fails_after_it_succeeded_is_found_failed(stripe, adapter, by_id):
    paid = payment_of(stripe.intent("succeeded")["id"])
    made = adapter.refund(refund_of(paid), "key")
    assert (made.status, adapter.find_payment(paid).refunded) == ("succeeded", 10)
    stripe.bounce(stripe.objects[made.id])
    found = adapter.find_refund(refund_of(paid, provider_ref=made.id if by_id else ""))
    assert (found.status, found.reason) == ("failed", "expired_or_canceled_card")
    assert adapter.find_payment(paid).refunded == 0


def test_a_refund_of_another_payment_is_not_taken_for_ours(stripe, adapter):
    anothers = stripe.refund(stripe.intent("succeeded"), 1000)
    asked = refund_of(payment_of(stripe.intent("succeeded")["id"]), provider_ref=anothers["id"])
    assert adapter.find_refund(asked) is None


@pytest.mark.parametrize(
    ("kind", "book"), [("refund", "refunds"), ("credit", "balance_transactions")]
)
def test_one_behind_a_hundred_others_is_found_and_not_made_again(
    stripe, adapter, customer, kind, book
):
    intent = stripe.intent("succeeded")
    asked = refund_of(payment_of(intent["id"]), kind=kind)
    made = adapter.refund(asked, "key")
    for _ in range(150):
        stripe.add(book, amount=1, payment_intent=intent["id"], customer=customer["id"])
    assert (adapter.find_refund(asked).id, adapter.refund(asked, "new-key").id) == (
        made.id,
        made.id,
    )


def test_every_page_of_refunds_is_added_up(stripe, adapter):
    intent = stripe.intent("succeeded")
    for _ in range(250):
        stripe.refund(intent, 10)
    assert adapter.find_payment(payment_of(intent["id"])).refunded == 25


def test_two_workspaces_can_credit_one_customer_under_the_same_ref(stripe, adapter, customer):
    for workspace in ("acme", "bolt"):
        adapter.refund(refund_of(payment_of(""), kind="credit", workspace=workspace), workspace)
    assert customer["balance"] == -2000


def test_a_charge_under_a_new_key_finds_its_earlier_intent(stripe, adapter, customer):
    first, second = (adapter.charge(payment_of(""), key) for key in ("before", "after-a-restore"))
    assert (first.id, len(stripe.all("payment_intents"))) == (second.id, 1)


def test_the_api_version_does_not_follow_the_sdk(stripe, monkeypatch):
    monkeypatch.setattr("stripe._api_version._ApiVersion.CURRENT", "2099-01-01.future")
    StripeAccounting(KEY, stripe.url).ping()
    assert stripe.versions == {"2026-12-16.endive"}


def test_by_default_two_sweeps_together_stay_under_stripes_rate(stripe):
    unhurried, started = StripeAccounting(KEY, stripe.url), time.monotonic()
    for _ in range(5):
        unhurried.ping()
    assert time.monotonic() - started >= 4 / pacing.RATE > 4 / (25 / 2)
