from typing import Self, cast

from django.db import models
from django.db.models import Q, Value
from django.db.models.functions import Coalesce, Concat

from commerce.models.carts import Cart, CartItem
from commerce.models.orders import Order, OrderLine
from commerce.models.stock import Stock
from sweeps.toolkit.models import NAME_LENGTH, Owned, connection_link, one_of


class HoldStatus(models.TextChoices):
    ACTIVE = "active"
    RELEASED = "released"
    CONFIRMED = "confirmed"


class LeaseStatus(models.TextChoices):
    PENDING = "pending"
    CONFIRMED = "confirmed"
    REFUSED = "refused"
    RETURNED = "returned"


class HoldQuerySet(models.QuerySet["Hold"]):
    def active(self) -> Self:
        return self.filter(status=HoldStatus.ACTIVE)


class Hold(Owned):
    """Stock reserved for a cart's item, or for an order's line. The latter is a "placed" hold."""

    Status = HoldStatus
    Lease = LeaseStatus

    # A hold has no ref, so it is shown as its cart's or order's ref and its SKU.
    NAME = Concat(Coalesce("item__cart__ref", "line__order__ref"), Value(" / "), "stock__sku")
    # The supplier was asked for it, and has neither refused it nor taken it back.
    AT_SUPPLIER = ~Q(lease_key="") & Q(lease__in=[Lease.PENDING, Lease.CONFIRMED])

    stock = models.ForeignKey(Stock, models.PROTECT, related_name="holds")
    quantity = models.PositiveIntegerField()
    status = models.CharField(max_length=16, choices=Status, default=Status.ACTIVE)
    item = models.ForeignKey(
        CartItem, models.PROTECT, null=True, blank=True, related_name="holds", db_index=False
    )
    line = models.ForeignKey(
        OrderLine, models.PROTECT, null=True, blank=True, related_name="holds", db_index=False
    )
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField(null=True, blank=True)  # Ignored once the hold is placed.
    # A placed hold on a supplier's stock is a lease. The supplier identifies it by `lease_key`.
    lease = models.CharField(max_length=16, choices=Lease, blank=True)
    lease_key = models.CharField(max_length=NAME_LENGTH, blank=True)
    lease_connection = connection_link()

    objects = HoldQuerySet.as_manager()

    class Meta:
        constraints = [
            one_of("hold", "status", HoldStatus),
            models.CheckConstraint(
                condition=Q(lease="") | Q(lease__in=LeaseStatus.values, line__isnull=False),
                name="commerce_hold_lease",
            ),
            models.CheckConstraint(
                condition=Q(item__isnull=False, line__isnull=True, expires_at__isnull=False)
                | Q(item__isnull=True, line__isnull=False),
                name="commerce_hold_one_owner",
            ),
        ]
        indexes = [
            # Partial, so that a change to a hold writes only the index of its one owner.
            models.Index(
                fields=["item"], condition=Q(item__isnull=False), name="commerce_hold_item"
            ),
            models.Index(
                fields=["line"], condition=Q(line__isnull=False), name="commerce_hold_line"
            ),
            # Read by `expire_unplaced_holds`.
            models.Index(
                fields=["workspace", "expires_at", "id"],
                condition=Q(status="active", line__isnull=True),
                name="commerce_hold_expiring",
            ),
            # Read by `confirm_placed_leases` and `return_ended_leases`.
            models.Index(
                fields=["status", "lease"], condition=~Q(lease=""), name="commerce_hold_leased"
            ),
        ]

    def __str__(self) -> str:
        return f"Hold of {self.quantity} {self.stock}"

    def get_absolute_url(self) -> str:
        return self.owner.get_absolute_url()

    @property
    def owner(self) -> Cart | Order:
        return self.line.order if self.line else cast(CartItem, self.item).cart


class MovementKind(models.TextChoices):
    ORDER_RESERVE = "ORDER_RESERVE"
    ORDER_CONFIRM = "ORDER_CONFIRM"
    ORDER_RELEASE = "ORDER_RELEASE"
    ADJUST = "ADJUST"


class Movement(Owned):
    """An entry in the append-only stock ledger. The database refuses to update a row."""

    Kind = MovementKind

    stock = models.ForeignKey(Stock, models.PROTECT, related_name="movements")
    hold = models.ForeignKey(
        Hold, models.PROTECT, null=True, blank=True, related_name="movements", db_index=False
    )
    kind = models.CharField(max_length=16, choices=Kind)
    quantity = models.IntegerField()  # The hold's quantity, or for ADJUST the change to `on_hand`.
    reserved_change = models.IntegerField(default=0)  # What a repair adds to the reserved total.
    note = models.TextField(blank=True)
    at = models.DateTimeField()

    class Meta:
        constraints = [
            one_of("movement", "kind", MovementKind),
            models.UniqueConstraint(
                fields=["hold"], condition=Q(kind="ORDER_RESERVE"), name="commerce_reserve_once"
            ),
            models.UniqueConstraint(
                fields=["hold"],
                condition=Q(kind__in=["ORDER_CONFIRM", "ORDER_RELEASE"]),
                name="commerce_confirm_or_release_once",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.quantity} {self.stock}"
