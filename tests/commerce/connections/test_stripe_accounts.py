"""A workspace's own Stripe account, by its own key or through Connect."""

import pytest

from commerce.models import Notice, Payment
from commerce.services.own import Credentials
from sweeps.models import Connection
from tests.support.connections import connect_stripe, try_connect
from tests.support.product import load, run
from tests.support.records.commerce import minutes, order, payment
from tests.support.records.tickets import kinds, open_exceptions
from tests.support.servers.stripe import KEY, SECRET, notify

KEYS = "sk_test_firstOfAcme", "sk_test_secondOfAcme"
OURS = "whsec_ofAcmeAlone"


def paying_by(intent, workspace="acme", ref="o1"):
    fresh = payment("pending", ref=ref, provider_ref=intent["id"], at=minutes(0))
    load(order(ref, due=60, workspace=workspace, lines=[], payments=[fresh]))


def address(connection):
    return f"/webhooks/stripe/{connection.public_id}/"


def states():
    return dict(Payment.objects.values_list("workspace__slug", "status"))


@pytest.fixture
def theirs(stripe):
    return stripe.add_account("acct_acme", *KEYS)


def test_an_event_touches_only_its_own_accounts_payment_though_the_ids_are_equal(stripe, theirs):
    own = connect_stripe(KEYS[0], OURS)
    paying_by(intent := theirs.intent("succeeded")), paying_by(stripe.intent("succeeded"), "bolt")
    assert len(set(Payment.objects.values_list("provider_ref"))) == 1
    assert notify(intent, secret=SECRET, to=address(own)).status_code == 400
    assert notify(intent, secret=OURS).status_code == 400
    assert notify(intent, secret=OURS, to=address(own)).status_code == 204
    run()
    assert states() == {"acme": "succeeded", "bolt": "pending"}
    Payment.objects.update(status="pending")
    notify(intent), run()
    assert states() == {"acme": "pending", "bolt": "succeeded"}


@pytest.mark.parametrize("at_own_address", [True, False])
def test_a_connect_account_uses_the_platforms_key_and_only_its_own_events(
    stripe, theirs, at_own_address
):
    own = connect_stripe("", OURS, "--stripe-account", "acct_acme")
    paying_by(intent := theirs.intent("succeeded")), paying_by(stripe.intent("succeeded"), "bolt")
    sending = {"secret": OURS, "to": address(own)} if at_own_address else {}
    for foreign in ({"account": "acct_other"}, {"account": "acct_acme", "livemode": True}):
        assert notify(intent, **sending, **foreign).status_code == 204
    assert Notice.objects.count() == 0
    notify(intent, **sending, account="acct_acme", livemode=False), run()
    assert states() == {"acme": "succeeded", "bolt": "pending"}


def test_its_list_of_events_is_read_and_unclaimed_money_is_its_workspaces(theirs, travel):
    connect_stripe(KEYS[0])
    theirs.change(theirs.intent("processing"), "payment_intent.succeeded", status="succeeded")
    run(), travel(minutes=10), run()
    [unmatched] = open_exceptions()
    assert (unmatched.kind, unmatched.workspace.slug) == ("payment_unmatched", "acme")
    try_connect("accounting", "--remove")
    theirs.gets.clear(), travel(hours=1), run()
    assert "/v1/events" not in theirs.gets


def test_two_connections_to_one_account_raise_no_alarm_about_each_others_money(stripe, travel):
    paying_by(before := stripe.intent("succeeded"))
    own = connect_stripe(KEY, OURS)
    assert Payment.objects.get().connection == own
    paying_by(of_bolt := stripe.intent("succeeded"), "bolt")
    notify(before), notify(of_bolt, secret=OURS, to=address(own))
    run(), travel(minutes=10), run()
    assert (kinds(), Notice.objects.filter(match_at=None).count()) == ([], 2)


def test_the_defaults_address_still_serves_a_connection_to_the_same_account(stripe):
    paying_by(intent := stripe.intent("succeeded")), paying_by(stripe.intent("succeeded"), "bolt")
    connect_stripe(KEY), notify(intent), run()
    assert states() == {"acme": "succeeded", "bolt": "pending"}


@pytest.mark.parametrize("may_read_account", [True, False])
def test_a_new_key_is_the_same_connection_only_for_the_same_account(
    stripe, theirs, may_read_account
):
    other = stripe.add_account("acct_other", "sk_test_ofAnotherShop")
    for each in () if may_read_account else (theirs, other):
        each.forbidden.add("account")
    first = connect_stripe(KEYS[0], OURS)
    paying_by(intent := theirs.intent("succeeded"))
    assert connect_stripe(KEYS[1]) == first
    assert connect_stripe("sk_test_ofAnotherShop") != first
    assert notify(intent, secret=OURS, to=address(first)).status_code == 204
    run()
    assert states() == {"acme": "succeeded"}


@pytest.mark.parametrize("has_payment", [True, False])
def test_when_stripe_will_not_say_whose_key_it_is_a_person_must(stripe, theirs, has_payment):
    first = connect_stripe(KEYS[0])
    if has_payment:
        paying_by(theirs.intent("succeeded"))
    theirs.canned = 503, ""
    refused = try_connect("accounting", "--stripe", typed=KEYS[1])
    assert (refused.code, "--same-account" in refused.error) == (1, True)
    assert connect_stripe(KEYS[1], "", "--same-account") == first


def test_a_new_key_for_the_same_connect_account_still_acts_as_that_account(stripe, theirs):
    connect_stripe("", OURS, "--stripe-account", "acct_acme")
    stripe.canned = theirs.canned = 503, ""
    flags = "--stripe", "--same-account", "--stripe-account", "acct_other"
    assert "as another account" in try_connect("accounting", *flags, typed=KEY).error
    assert Credentials.of(connect_stripe(KEY, "", "--same-account")).stripe_account == "acct_acme"


def test_a_wrong_key_or_another_accounts_changes_nothing(stripe, theirs):
    stripe.add_account("acct_other", "sk_test_ofAnotherShop")
    stripe.add_account("acct_closed", "sk_test_revoked").canned = 401, ""
    stored = connect_stripe(KEYS[0]).credentials
    wrong = try_connect("accounting", "--stripe", typed="sk_test_revoked")
    other = try_connect("accounting", "--stripe", "--same-account", typed="sk_test_ofAnotherShop")
    assert ("answered 401" in wrong.error, "acct_other" in other.error) == (True, True)
    assert Connection.objects.get().credentials == stored


def test_only_a_superuser_may_lend_the_installations_key_to_a_connect_account(theirs, sign_in):
    page, form = (
        "/settings/workspaces/acme/connections/new/stripe/",
        {"stripe_account": "acct_acme"},
    )
    assert "required" in sign_in("admin").post(page, form).text
    assert (Connection.objects.count(), theirs.gets) == (0, [])
    shown = sign_in().post(page, form, follow=True).text
    assert address(Connection.objects.get()) in shown
