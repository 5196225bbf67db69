"""An installation with something on every page, and each route's address in it."""

import re
from html import unescape

from django.urls import reverse
from django.utils import timezone
from django.utils.html import strip_tags

from attention.models import Item
from commerce.models import Cart, Difference, Grant, Order, Reconciliation, Stock
from queries.models import Generation
from sweeps.models import BulkAction, Event, Webhook, Workspace
from tests.support.api import endpoint
from tests.support.books import compare, row
from tests.support.product import load, run_all, run_the_rest, tune
from tests.support.records import attention
from tests.support.records.commerce import cart, grant, item, minutes, order, payment, record, stock
from tests.support.records.tickets import open_exceptions


def answer(client, record):
    """What the top of a record's page says."""
    found = re.search(r'id="answer">(.*?)</div>', client.get(record.get_absolute_url()).text, re.S)
    return " ".join(unescape(strip_tags(found[1])).split())


def fill(size=1, batch="a"):
    """Every name has `secret` in it. More of each can be added, under another `batch`."""
    names = [f"secret-{batch}{number}" for number in range(size)]
    held = [item("secret-sku", 3, hold_expires_at=minutes(60))]
    if not Workspace.objects.filter(endpoints__isnull=False).exists():
        endpoint("https://secret.test/", "grant.expired")
        tune("deliveries.send_webhooks", mode="paused")
        tune("checkout.abandon_expired_carts", attempts=1)
        tune("checkout.void_elapsed_orders", brake_floor=0)
        load(stock("secret-sku", 1000), stock("secret-lines", 1000), attention.kind())
    lines = [item("secret-lines")] * size
    load(
        *(cart(name, -60, items=held) for name in names),
        *(grant(name) for name in names),
        *(order(name, -60, lines=[]) for name in names),
        order(
            f"secret-paid-{batch}",
            60,
            lines=lines,
            payments=[payment("uncertain", ref=name) for name in names],
        ),
        *(attention.item(name, title=name) for name in names),
        *(
            record("generation", ref=name, status="working", request=name, created_at=minutes(-1))
            for name in names
        ),
    )
    Stock.objects.filter(sku="secret-sku").update(reserved=1)
    compare(*map(row, names))
    run_all(), run_the_rest()
    action = BulkAction.objects.create(
        verb="retry",
        total=size,
        workspace_ids=[Workspace.objects.get(slug="acme").pk],
        created_at=timezone.now(),
        started_at=timezone.now(),
    )
    for each in open_exceptions(kind="record_failed")[-size:]:
        action.items.create(
            workspace=each.workspace, exception=each, record_ref=each.record_ref, outcome="failing"
        )


def pages():
    """By the name of its route, or after a colon, of a variant."""
    exception = open_exceptions(kind="record_failed")[-1]
    records = {"commerce:order": Order, "commerce:cart": Cart, "commerce:grant": Grant}
    records |= {
        "commerce:stock_item": Stock,
        "queries:generation": Generation,
        "attention:item": Item,
    }
    records |= {"sweeps:bulk": BulkAction, "sweeps:webhook": Webhook}
    if Reconciliation.objects.exists():  # The first release's database has none.
        records |= {"commerce:difference": Difference, "commerce:reconciliation": Reconciliation}
    lists = "overview exceptions causes bulk_list stranded sweeps audit export webhooks"
    plain = [*(f"sweeps:{name}" for name in lists.split()), "queries:generations"]
    plain += ["attention:inbox", "attention:preferences"]
    plain += [f"commerce:{name}" for name in ("orders", "carts", "stock", "grants")]
    return {
        **{name: reverse(name) for name in plain},
        **{name: model.objects.latest("pk").get_absolute_url() for name, model in records.items()},
        "sweeps:exception": exception.get_absolute_url(),
        "sweeps:exception:brake": open_exceptions(kind="brake_held")[0].get_absolute_url(),
        "sweeps:cause": exception.cause.get_absolute_url(),
        "sweeps:record": f"/records/commerce.cart/?key={exception.record_id}",
        "commerce:money": "/money/",
        "commerce:money_rows": "/money/unexplained/",
        "sweeps:search": "/search/?q=a",
        "sweeps:sweep": "/sweeps/checkout/",
        "sweeps:preview": "/sweeps/checkout/preview/",
        "sweeps:run": f"/runs/{Event.objects.filter(kind='grant.expired').latest('pk').run_id}/",
    }


def clicks():
    """Each with a form that would be accepted."""
    exception = open_exceptions(kind="record_failed")[-1]
    form = {"note": "Why", "hours": 1, "count": 1, "verb": "retry", "owner": ""}
    form |= {"record": exception.record_id, "action": "Recount reserved stock"}
    arguments = {
        "sweeps:retry sweeps:resolve sweeps:drop_call sweeps:snooze sweeps:unsnooze": exception.pk,
        "sweeps:assign sweeps:note": exception.pk,
        "sweeps:release sweeps:keep_stopped": open_exceptions(kind="brake_held")[0].pk,
        "sweeps:acknowledge": exception.cause.fingerprint,
        "sweeps:start_bulk sweeps:cancel_bulk": BulkAction.objects.latest("pk").pk,
        "sweeps:act": exception.record_type,
        "sweeps:run_now sweeps:pause sweeps:resume": "checkout",
        "sweeps:replay": Webhook.objects.latest("pk").pk,
        "attention:acknowledge attention:hand_back attention:resolve": Item.objects.latest("pk").pk,
        "attention:assign attention:snooze attention:wake": Item.objects.latest("pk").pk,
    }
    urls = {
        name: reverse(name, args=[arg])
        for names, arg in arguments.items()
        for name in names.split()
    }
    return urls | {"sweeps:freeze": reverse("sweeps:freeze")}, form
