"""The checkout sweep: expire carts and orders, and keep payments, bills and leases up to date."""

from datetime import UTC, datetime, timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce

from commerce import actions
from commerce.facts import connections, history
from commerce.facts import orders as facts
from commerce.models import (
    Bill,
    Cart,
    Grant,
    Hold,
    Notice,
    NoticeCursor,
    Order,
    OrderLine,
    Payment,
    RequestKey,
)
from commerce.remote import (
    authorizations,
    billing,
    catch_up,
    leases,
    mirrors,
    notices,
    payments,
)
from commerce.services import ACCOUNTING, SUPPLIER
from sweeps import Context, Due, Sweep
from sweeps.toolkit.models import Workspace
from sweeps.toolkit.passes import AsOf, Condition, prune

KEYS_ARE_KEPT = timedelta(days=7)

checkout = Sweep("checkout", every=timedelta(minutes=1))

_ACTIVE = {"The hold is active": Q(status=Hold.Status.ACTIVE)}
_ORDER = Order.objects.filter(pk=OuterRef("order"))
_RECEIVED = Payment.objects.filter(order=OuterRef("order"), status__in=Payment.RECEIVED)
_IN_FLIGHT = Payment.objects.filter(order=OuterRef("order"), status__in=Payment.IN_FLIGHT)
_PAYING = Payment.objects.filter(
    Q(status__in=Payment.IN_FLIGHT) | ~Q(doubt=""), order=OuterRef("order")
)

BILLABLE: dict[str, Condition] = {
    "Accounting has not accepted it": Q(status=Bill.Status.SCHEDULED),
    "Its order asked to be billed": Q(order__billed=True),
    "Its order is not void": ~Q(order__status=Order.Status.VOID),
    "Its order is not paid yet": Exists(_ORDER.filter(~facts.PAID)),
}
RETURNABLE: dict[str, Condition] = {
    "The hold was released": Q(status=Hold.Status.RELEASED),
    "The supplier may still be holding it for us": Hold.AT_SUPPLIER,
}


@checkout.bulk(Due(Cart, at="expires_at", when={"The cart is open": Q(status=Cart.Status.OPEN)}))
def abandon_expired_carts(carts: QuerySet[Cart], context: Context) -> None:
    """Abandon open carts past their expiry and release their holds."""
    actions.carts.abandon_carts(carts, context)


@checkout.bulk(
    Due(
        Hold,
        at="expires_at",
        when={**_ACTIVE, "It has not been placed on an order": Q(line=None)},
        lock="item__cart",
    )
)
def expire_unplaced_holds(holds: QuerySet[Hold], context: Context) -> None:
    """Release holds past their expiry and mark their cart items stale."""
    actions.carts.expire_holds(holds, context)


@checkout.remote(
    Due(
        Hold,
        at="created_at",
        when={**_ACTIVE, "Its lease is pending": Q(lease=Hold.Lease.PENDING)},
        lock="line__order",
    ),
    service=SUPPLIER.via(connections.LEASE),
)
class confirm_placed_leases(leases.Confirm):
    """Ask suppliers to confirm the leases that orders have placed."""


@checkout.bulk(Due(Order, at="pay_by", when=facts.LAPSING | facts.NOTHING_AWAITED), brake_floor=200)
def void_elapsed_orders(orders: QuerySet[Order], context: Context) -> None:
    """Void orders that were not paid by their deadline and release their holds."""
    actions.orders.void_orders(orders, Order.LAPSED, context)
    actions.lookups.request_lookup_of_payable(orders, context)


@checkout.bulk(Due(OrderLine, at="stale_at", lock="order"), audit=False)
def evaluate_stale_obligations(lines: QuerySet[OrderLine], context: Context) -> None:
    """Work out what an order line still owes, after its order, payments or leases changed."""
    actions.obligations.evaluate_obligations(lines, context)


@checkout.remote(
    Due(
        Payment,
        at=Coalesce("order__voided_at", "order__fulfilled_at", "at"),
        when={
            "The payment is authorized": Q(status=Payment.Status.AUTHORIZED),
            "Its order is fulfilled or void": ~Q(order__status__in=Order.UNFINISHED),
            "None of its order's other money is in doubt": ~Exists(
                _RECEIVED.filter(Payment.IN_DOUBT).exclude(pk=OuterRef("pk"))
            ),
        },
        lock="order",
    ),
    service=ACCOUNTING.via(connections.PAYMENT),
)
class settle_overdue_authorizations(authorizations.Settle):
    """Capture what fulfilled orders owe, and cancel the authorizations that are not needed."""


@checkout.remote(
    Due(
        Bill,
        at="due_at",
        sooner="retry_at",
        when={
            **BILLABLE,
            "It does not wait for approval": AsOf(lambda now: ~history.bill_needs_approval(now)),
            "No other payment is pending or uncertain": ~Exists(
                _PAYING.exclude(ref=OuterRef("key"))
            ),
            "It asks for no more than is owed": ~Exists(
                _IN_FLIGHT.filter(facts.EXCESSIVE, ref=OuterRef("key"))
            ),
        },
        lock="order",
    ),
    service=ACCOUNTING.via(connections.BILL),
)
class recover_billing(billing.Send):
    """Send the invoices and charge the due installments that Accounting has not accepted."""


@checkout.bulk(Due(Workspace, when=catch_up.TO_START), audit=False)
def start_provider_catch_up(workspaces: QuerySet[Workspace], context: Context) -> None:
    """Once Stripe is set up as Accounting, record where to start reading its list of events."""
    actions.cursors.create_cursor(None, context)


@checkout.remote(
    Due(NoticeCursor, at="finished_at", after=actions.cursors.EVERY, when=catch_up.WITH_STRIPE),
    service=ACCOUNTING.via(connections.NOTICE),
    attempts=catch_up.ATTEMPTS,
    audit=False,
)
class catch_up_on_provider_events(catch_up.CatchUp):
    """Read Stripe's list of events, to find any that no webhook delivered."""


@checkout.remote(
    Due(Notice, at="match_at"), service=ACCOUNTING.via(connections.NOTICE), audit=False
)
class match_provider_notices(notices.Match):
    """Find the payment that each of Stripe's events is about, and request a lookup of it."""


@checkout.remote(
    Due(
        Payment,
        at="at",
        after=timedelta(minutes=2),
        sooner="check_at",
        when={
            "It is pending or uncertain, or a lookup was requested": Q(status__in=Payment.IN_FLIGHT)
            | Q(check_at__isnull=False)
        },
        lock="order",
    ),
    service=ACCOUNTING.via(connections.PAYMENT),
    on_parked=payments.give_up_lookup,
    audit=False,
)
class recover_uncertain_payments(payments.Recover):
    """Look up payments whose outcome is unknown, and cancel those that are no longer wanted."""


@checkout.remote(
    Due(Order, at="balance_due_at", when={"The order is billed": Q(billed=True)}),
    service=ACCOUNTING.via(connections.BILLING),
    audit=False,
)
class refresh_stale_mirrors(mirrors.Mirror):
    """Copy each billed order's balance, payments and installments from Accounting."""


@checkout.bulk(
    Due(Grant, at="valid_until", when={"The grant is active": Q(status=Grant.Status.ACTIVE)})
)
def expire_grants(grants: QuerySet[Grant], context: Context) -> None:
    """Expire grants whose time is up."""
    actions.grants.expire_grants(grants, context)


def _latest_three_oclock(now: datetime) -> datetime:
    """The latest 03:00 UTC. As a cutoff, it makes the purge daily with no stored schedule."""
    shifted = now.astimezone(UTC) - timedelta(hours=3)
    return shifted.replace(hour=3, minute=0, second=0, microsecond=0)


def _is_purgeable(context: Context) -> Q:
    purge = _latest_three_oclock(context.now)
    kept_for = context.settings.after or KEYS_ARE_KEPT
    return Q(completed_at__lt=purge - kept_for) | Q(completed_at=None, expires_at__lt=purge)


prune(
    checkout,
    "purge_request_ledger",
    "Each day, delete idempotency keys completed over a week ago, and claims that expired.",
    Due(
        RequestKey, when={"At 03:00 UTC it was a week old, or its claim had expired": _is_purgeable}
    ),
)


@checkout.remote(
    Due(Hold, when=RETURNABLE, lock="line__order"), service=SUPPLIER.via(connections.LEASE)
)
class return_ended_leases(leases.Return):
    """Tell suppliers about the leases that void and released orders no longer need."""
