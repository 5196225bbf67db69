"""An installation in mid-flight, with a row in every table that the product uses."""

from datetime import timedelta

from django.contrib.auth.models import Group, Permission, User
from django.db import transaction
from django.utils import timezone
from django_q.models import Task

from commerce.actions.money.cursors import create_cursor
from commerce.actions.money.notices import dismiss_notice, receive_notice
from commerce.models import Notice, Stock
from sweepconsole.accounts import members
from sweepconsole.accounts.models import ResetMail
from sweeps import Context
from sweeps.actions import connections
from sweeps.models import Runner, Token, Workspace
from sweeps.monitoring import backlogs
from sweeps.monitoring.alerts import destinations
from sweeps.runner import CLUSTER, broker, schedules
from tests.support import routes, uploads
from tests.support.alerts import trouble
from tests.support.api import Api, endpoint
from tests.support.books import compare, row
from tests.support.connections import connect
from tests.support.factors import add_app
from tests.support.product import ApplicationClient, load, run, run_all, serve, told, tune
from tests.support.records import attention
from tests.support.records import commerce as r
from tests.support.records.tickets import open_exceptions
from tests.support.shops import APPROVING, Shop

ADMIN, PASSWORD, TOKEN = "zoë", "pass phrase", "swc_for-tests"
SECRET_KEY = "the-key-that-every-dump-is-encrypted-with-and-that-guards-nothing"
TEXT = 'Grüße, 雲 \N{TEACUP WITHOUT HANDLE} "quoted" \\ <b>'


def populate(sandbox, folder):
    """Leaves the delivery of the order `unheard` sent but unanswered, and webhooks waiting."""
    admin = _people()
    endpoint(f"{sandbox.url}/webhooks", "grant.expired", "order.voided")
    _records()
    _own_services(sandbox)
    _foreign_shop(folder)
    _mishaps(sandbox)
    run("attention"), run("queries"), run("deliveries")
    load(r.grant("late"))
    run("checkout")
    _clicks(admin)
    uploads.previewed(Workspace.objects.get(slug="acme"), admin.user, "stock.jsonl")
    _runner()
    backlogs.store(timezone.now())


def _people():
    shops = {"acme": (TEXT, "Europe/Berlin", False), "kumo": ("雲文具", "Asia/Tokyo", True)}
    load(
        *(
            {"type": "workspace", "slug": slug, "name": name, "time_zone": zone, "observing": off}
            for slug, (name, zone, off) in shops.items()
        )
    )
    User.objects.create_superuser(ADMIN, "zoe@example.com", PASSWORD)
    ops, staff = attention.member(), Group.objects.create(name="Tuners")
    staff.permissions.add(Permission.objects.get(codename="change_passsetting"))
    ops.user.groups.add(staff)
    ops.user.user_permissions.add(Permission.objects.get(codename="view_workspace"))
    attention.prefer(ops, time_zone="Asia/Tokyo", quiet_from="22:00", quiet_until="07:00")
    acme = Workspace.objects.get(slug="acme")
    members.invite(acme, "José", "viewer", Context(timezone.now(), ADMIN))
    admin = attention.member(ADMIN, "admin")
    ApplicationClient().post("/accounts/login/", {"username": ADMIN, "password": "mistyped"})
    now = timezone.now()
    ResetMail.objects.create(user=ops.user, sent_at=now, again_at=now + timedelta(minutes=5))
    add_app(ops)
    ops.user.socialaccount_set.create(provider="https://id.example.com", uid="ops-1")
    return admin


def _records():
    metadata = {"gift": TEXT, "sizes": [1, None, True], "large": 2**53 + 1}
    asked = {"request": f"{TEXT}\nand a second line", "created_at": r.minutes(-120)}
    load(
        *(r.stock(sku, 100) for sku in ("MUG", "TASSE-Ü", "DRIFTED")),
        r.stock("TENT", supplier="Fjellvik"),
        r.stock("CLASS", grant_days=30),
        *(r.voucher(f"GIFT-{n}") for n in range(3)),
        r.cart("expired"),
        r.cart("open", 30, items=[r.item("TASSE-Ü", 2), r.item("GIFT")]),
        r.cart("poisoned", items=[r.item("DRIFTED", 3, hold_expires_at=r.minutes(60))]),
        r.order("lapsed", customer=TEXT, metadata=metadata),
        r.order("short", payments=[r.payment(amount="5.00", ref="part")]),
        r.order("refunding", 60, payments=[r.payment()], adjustments=[r.adjustment()]),
        r.order("returned", 60, lines=[], payments=[r.payment(ref="debit", at=r.minutes(-3000))]),
        r.order("yen", 30, currency="JPY", total="999999999999"),
        r.paid_order("delivered", lines=[r.item("GIFT"), r.item("CLASS"), r.item("TENT")]),
        r.billed_order("billed", (-1, "20.00"), (600, "20.00")),
        r.grant("lapsed", holder=TEXT),
        r.grant("observed", workspace="kumo"),
        attention.duty(holders=["ops"]),
        attention.kind(**attention.TO_ADMINS),
        attention.policy(),
        attention.item("overdue", -300, title=TEXT, audience=["responsibility:billing"]),
        attention.item("coming", 600, audience=["person:ops"]),
        r.record("generation", ref="abandoned", status="working", **asked),
        r.record("generation", ref="answered", status="succeeded", outcome="SELECT 1", **asked),
    )
    api = Api()
    api.order("by-api")
    api.pay("returned", ref="debit", status="failed", at=r.minutes(-1))
    Token.objects.update(digest=Token.digest_of(TOKEN))


def _own_services(sandbox):
    """A third shop. It has left a Stripe account, which is no longer called."""
    connect("supplier", sandbox, "--rate", 5, workspace="bolt")
    bolt, context = Workspace.objects.get(slug="bolt"), Context(timezone.now(), ADMIN)
    bounced = r.adjustment(status="failed", payment="bolts")
    paid = {"status": "fulfilled", "lines": [], "payments": [r.payment(ref="bolts")]}
    load(r.order("owed", workspace="bolt", **paid, adjustments=[bounced], refunds_owed="4.00"))
    with transaction.atomic():
        stripe = routes.connection(bolt, "Stripe acct_1")
        create_cursor(stripe, context)
        connections.retire(stripe, context)
        destinations.add(bolt, "On call", f"{sandbox.url}/webhooks", "", context)
    trouble("alarming", workspace="bolt")


def _foreign_shop(folder):
    shop = Shop(folder)
    shop.hold(1, 2)
    shop.use(holds=APPROVING)
    shop.sweep()
    shop.close()


def _mishaps(sandbox):
    Stock.objects.filter(sku="DRIFTED").update(reserved=1)
    sandbox.pay(order="refunding")
    with transaction.atomic():
        receive_notice("evt_1", "pi_unknown", Context(timezone.now()))
        dismiss_notice(Notice.objects.get())  # Only Stripe could look it up.
    compare(row("ch_unknown"))
    run_all(2)
    load(r.paid_order("unheard"), *(r.order(f"held-{n}", lines=[]) for n in range(25)))
    sandbox.tell(fault="lose_reply", path="/fulfillment", order="unheard", times=1)
    tune("checkout.void_elapsed_orders", brake_floor=0, after=timedelta(seconds=30))
    run("fulfillment")


def _clicks(admin):
    [failed] = open_exceptions(kind="record_failed")
    told(admin, f"/exceptions/{failed.pk}/note/", {"note": TEXT})
    bulk = admin.post("/bulk/new/", {"verb": "retry", "query": "kind=record_failed"}).url
    told(admin, f"{bulk}start/", {})
    serve()
    [brake] = open_exceptions(kind="brake_held")
    told(admin, f"/exceptions/{brake.pk}/release/", {"count": 1, "note": "Checked"})
    attention.click(admin, "snooze", "overdue", hours=4)
    admin.get("/admin/sweeps/schedule/")
    admin.post("/admin/sweeps/schedule/queries/change/", {"enabled": "on", "minutes": 7})


def _runner():
    """What a cluster leaves behind, without the cost of starting one."""
    now = timezone.now()
    schedules.sync(now)
    broker.enqueue("run_sweep", "checkout")
    Runner("example:1", seen_at=now).save()
    Task.objects.create(id="failed", cluster=CLUSTER, started=now, stopped=now, success=False)
