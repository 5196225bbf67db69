import re

import standardwebhooks

from commerce.models import Cart
from sweeps.models import Endpoint, Event, Token, Webhook, Workspace
from tests.support.api import accepted, endpoint
from tests.support.product import ApplicationClient, load, manage, run, told, try_import, tune
from tests.support.records.commerce import cart, order, stock
from tests.support.webhooks import expire

ACME = "/settings/workspaces/acme/"


def test_the_checklist_follows_an_empty_installation_until_it_is_live(sign_in):
    client = sign_in()

    def done():
        return [step.title for step in client.get("/").context["checklist"].steps if step.done]

    assert ("Create a workspace" in client.get("/").text, done()) == (True, [])
    assert "Did you mean" in client.post("/settings/", {"slug": "acme", "time_zone": "berlin"}).text
    assert client.post("/settings/", {"slug": "acme", "time_zone": "Europe/Berlin"}).url == ACME
    assert "exists already" in client.post("/settings/", {"slug": "ACME", "time_zone": "UTC"}).text
    load(stock())
    assert done() == ["Create a workspace", "Bring in your records"]
    client.post(f"{ACME}go-live/")
    assert "Set up Sweep Console" not in client.get("/").text


def test_the_preview_changes_nothing_and_counts_what_going_live_then_does(sign_in):
    load(
        stock(),
        cart("old-cart"),
        cart("new-cart", 30),
        order("late1"),
        order("late2"),
        flags=["--observe"],
    )
    load(stock(workspace="bolt"), cart("their-cart", workspace="bolt"), flags=["--observe"])
    tune("checkout.void_elapsed_orders", brake_floor=1)
    admin = sign_in("admin")
    page = admin.get(f"{ACME}go-live/")
    counted = {each.pass_.name: (each.count, each.oldest) for each in page.context["previews"]}
    assert counted["abandon_expired_carts"] == (1, [Cart.objects.get(ref="old-cart")])
    assert (counted["void_elapsed_orders"][0], "brake would hold 2" in page.text) == (2, True)
    assert run()["abandon_expired_carts"].done == 0

    admin.post(f"{ACME}go-live/")
    assert run()["abandon_expired_carts"].done == 1
    told(admin, f"{ACME}observe/", {})
    changes = Event.objects.filter(kind="workspace.changed", actor=admin.user.username).order_by(
        "pk"
    )
    assert [each.payload["observing"] for each in changes] == [[True, False], [False, True]]


def test_a_workspace_is_renamed_but_keeps_its_slug(sign_in):
    sign_in("admin").post(ACME, {"name": "Acme Ltd", "time_zone": "Asia/Tokyo", "slug": "other"})
    assert Workspace.objects.values_list("slug", "name", "time_zone").get() == (
        "acme",
        "Acme Ltd",
        "Asia/Tokyo",
    )


def test_a_token_is_shown_once_and_works_until_it_is_revoked(sign_in):
    admin, form = sign_in("admin"), {"name": "storefront", "access": "read"}
    secret = re.search(r"swc_[\w-]{43}", admin.post(f"{ACME}tokens/", form).text)[0]
    reloaded = admin.post(f"{ACME}tokens/", form).text
    assert ("storefront&#x27; already" in reloaded, secret in reloaded) == (True, False)
    program = ApplicationClient(headers={"Authorization": f"Bearer {secret}"})
    assert accepted(program.get("/api/v1/"))["access"] == "read"
    told(admin, f"{ACME}tokens/{Token.objects.get().pk}/revoke/", {})
    assert program.get("/api/v1/").status_code == 401


def test_an_endpoint_is_added_tested_changed_given_a_new_secret_and_deleted(
    sign_in, receiver, configure
):
    admin, form = (
        sign_in("admin"),
        {"url": f"http://{receiver.address}/", "kinds": ["cart.abandoned"]},
    )
    assert "is a private address" in admin.post(f"{ACME}endpoints/", form).text
    configure(WEBHOOK_ALLOWED_NETWORKS="127.0.0.1")
    page = admin.post(f"{ACME}endpoints/", form).url
    first = Endpoint.objects.get().secret.reveal()
    told(admin, f"{page}new-secret/", {})
    secret = re.search(r"whsec_[\w+/=]+", admin.get(page).text)[0]
    assert (
        told(admin, f"{page}test/", {}).startswith("The test was delivered"),
        secret == first,
    ) == (True, False)
    assert standardwebhooks.Webhook(secret).verify(*receiver.requests[0])["type"] == "endpoint.test"
    receiver.broken.add("/")
    assert told(admin, f"{page}test/", {}) == "The test failed. The endpoint answered 500."

    expire("unheard")
    admin.post(page, form | {"kinds": ["grant.expired"]})
    expire("heard")
    assert Webhook.objects.get().event.record_ref == "heard"
    told(admin, f"{page}delete/", {})
    assert (Endpoint.objects.count(), Webhook.objects.count()) == (0, 0)


def test_an_address_is_one_endpoint_and_a_workspace_has_twenty(sign_in, configure):
    configure(WEBHOOK_ALLOWED_NETWORKS="127.0.0.1")
    admin, made = sign_in("admin"), [endpoint(f"http://127.0.0.1/{n}") for n in range(20)]
    assert (
        "an endpoint already"
        in admin.post(f"{ACME}endpoints/{made[1].pk}/", {"url": made[0].url.reveal()}).text
    )
    assert "can have 20" in admin.post(f"{ACME}endpoints/", {"url": "http://127.0.0.1/more"}).text


def test_the_checklist_leads_to_the_workspace_that_has_records(sign_in):
    client = sign_in()
    client.post("/settings/", {"slug": "empty", "time_zone": "UTC"})
    load(stock(), flags=["--observe"])
    assert client.get("/").context["checklist"].steps[-1].url == f"{ACME}go-live/"


def test_no_command_makes_a_slug_that_differs_from_another_only_in_case():
    assert "only in case" in try_import([stock(), stock(workspace="ACME")]).error
    load(stock())
    assert "exists already" in manage("create_workspace", "ACME").error
    for record in (stock(workspace="ACME"), {"type": "workspace", "slug": "Acme"}):
        assert "only in case from 'acme'" in try_import([record]).error
    assert Workspace.objects.get().slug == "acme"


def test_stored_slugs_that_differ_only_in_case_both_still_work(sign_in):
    Workspace.objects.bulk_create([Workspace(slug="acme"), Workspace(slug="ACME")])
    client = sign_in()
    for slug in ("acme", "ACME"):
        load(stock(workspace=slug))
        client.post(f"/settings/workspaces/{slug}/", {"name": f"{slug} Ltd", "time_zone": "UTC"})
    assert set(Workspace.objects.values_list("name", flat=True)) == {"acme Ltd", "ACME Ltd"}


def test_an_endpoint_that_is_turned_on_while_observing_says_that_nothing_is_sent(sign_in):
    admin, page = sign_in("admin"), f"{ACME}endpoints/{endpoint('http://127.0.0.1/').pk}/"
    Workspace.objects.update(observing=True)
    told(admin, f"{page}turn-off/", {})
    assert "nothing is sent until its workspace goes live" in told(admin, f"{page}turn-on/", {})
    assert "Webhooks wait until it goes live" in admin.get(page).text
