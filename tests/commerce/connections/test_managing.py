"""Adding, testing, changing and removing a connection, in Settings and with the command."""

import pytest

from sweeps.models import Connection, Event
from tests.support.connections import connect, try_connect
from tests.support.product import load, run, told
from tests.support.records.commerce import paid_order

PAGES = "/settings/workspaces/acme/connections/"


def test_an_admin_adds_tests_rotates_and_removes_one(account, sign_in):
    admin, books = sign_in("admin"), account()
    form = {"url": f"{books.url}/accounting", "token": books.token, "concurrency": 3}
    page = admin.post(f"{PAGES}new/accounting/", form).url
    assert "Untested" in admin.get(PAGES).text
    assert "said so" in told(admin, f"{page}test/", {})

    books.token = "the-rotated-token"
    assert "answered 401" in told(admin, f"{page}test/", {})
    assert "Failing" in admin.get(PAGES).text
    admin.post(page, {"token": books.token, "rate": 5})
    assert "said so" in told(admin, f"{page}test/", {})
    assert Connection.objects.values_list("concurrency", "rate").get() == (None, 5)

    assert "Remove it first" in told(admin, f"{page}erase/", {})
    told(admin, f"{page}remove/", {})
    assert "It keeps the records that began with it" in admin.get(PAGES).text
    logged = Event.objects.filter(actor=admin.user.username).order_by("pk")
    assert [each.kind for each in logged] == [
        f"connection.{each}" for each in ("added", "took_over", "changed", "retired")
    ]


def test_a_stored_token_is_kept_for_its_address_and_never_follows_to_another(account, sign_in):
    made = connect("fulfillment", old := account())
    assert try_connect("fulfillment", "--url", f"{old.url}/fulfillment", "--rate", 9).code == 0
    load(paid_order("first", lines=[])), run("fulfillment")
    (new := account()).token = old.token
    sign_in("admin").post(f"{PAGES}{made.pk}/", {"url": f"{new.url}/fulfillment"})
    load(paid_order("second", lines=[])), run("fulfillment")
    assert (old.delivered, new.delivered) == (["first"], [])
    assert "answered 401" in Connection.objects.get().error


@pytest.mark.sqlite
@pytest.mark.parametrize(
    ("service", "flags", "typed", "why"),
    [
        ("supplier", ["--url", "http://127.0.0.2/"], "", "WEBHOOK_ALLOWED_NETWORKS"),
        ("supplier", ["--url", "ftp://127.0.0.1/"], "", "Write an address"),
        ("supplier", ["--url", "http://u:p@127.0.0.1/"], "", "Leave the user and password"),
        ("supplier", ["--url", ""], "", "url: This field is required"),
        ("supplier", ["--url", "http://127.0.0.1/", "--token-stdin"], "", "no token"),
        ("supplier", ["--url", "http://127.0.0.1/", "--token-stdin"], "a b", "no spaces"),
        ("supplier", ["--url", "http://127.0.0.1/", "--concurrency", "0"], "", "concurrency"),
        ("supplier", ["--url", "http://127.0.0.1/", "--rate", "fast"], "", "rate: Enter a whole"),
        ("supplier", ["--rate", "5"], "", "--rate needs --url"),
        ("supplier", ["--stripe"], "sk_test_x", "only be accounting"),
        ("supplier", ["--remove"], "", "no Supplier of its own"),
        ("accounting", ["--stripe"], "", "has no key"),
        ("accounting", ["--stripe", "--stripe-account", "cus_1"], "sk_test_x", "acct_"),
    ],
)
def test_bad_input_is_named_and_stores_nothing(account, service, flags, typed, why):
    ended = try_connect(service, *flags, typed=typed)
    assert (ended.code > 0, why in ended.error, Connection.objects.count()) == (True, True, 0)


def test_a_service_that_repeats_even_a_short_token_does_not_get_it_stored(account):
    (books := account()).token = "s3cr"
    connect("accounting", books)
    books.tell(fault="answer", status=500, body={"error": "Bad: Bearer s3cr"})
    assert "Bearer [secret]" in try_connect("accounting", "--test").error
    assert "s3cr" not in Connection.objects.get().error
