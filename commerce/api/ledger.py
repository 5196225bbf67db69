"""The API's lists of payments and refunds. They are dated as on the Money page."""

from datetime import datetime, timedelta
from typing import Annotated, Any, ClassVar, TypeVar

from django.db.models import F, Model, QuerySet
from pydantic import Field

from commerce.facts.dating import PAYMENT_DATE, REFUND_DATE, Dating
from commerce.models import Adjustment, Payment
from commerce.models.adjustments import AdjustmentKind, AdjustmentStatus
from commerce.models.payments import Dispute, PaymentStatus
from sweeps.toolkit.api import Filter, Listing, Routes
from sweeps.toolkit.formats import Format, Shape, fields
from sweeps.toolkit.text import EARLIEST, LATEST, money

M = TypeVar("M", bound=Model)

_INSTANT = timedelta(microseconds=1)


class ByDate(Listing):
    """Sorts by date, so its cursor is the last row's time, in microseconds, and its id."""

    DATING: ClassVar[Dating]

    cursor: Annotated[str, Field(pattern=r"^[0-9]{1,18}-[0-9]{1,18}$")] | None = Field(
        None, description="The `next_cursor` of the page before."
    )
    since: fields.Time | None = Field(None, exclude=True, description="The earliest `at`.")
    until: fields.Deadline | None = Field(
        None, exclude=True, description="`at` is before this time, or on or before this date."
    )
    order: Filter | None = Field(None, serialization_alias="order__ref")
    currency: Filter | None = Field(None, serialization_alias="order__currency", examples=["USD"])

    def take(self, rows: QuerySet[M]) -> tuple[list[M], str | None]:
        dating, is_oldest_first = self.DATING, self.sort == "oldest"
        rows = rows.filter(dating.between(self.since, self.until), **self.filters())
        if self.cursor:
            ticks, pk = map(int, self.cursor.split("-"))
            moment = EARLIEST + min(ticks * _INSTANT, LATEST - EARLIEST)
            rows = rows.filter((dating.after if is_oldest_first else dating.before)(moment, pk))
        dated: QuerySet[Any] = rows.annotate(dated=dating.moment).order_by("dated", "pk")
        found = list((dated if is_oldest_first else dated.reverse())[: self.limit + 1])
        page = found[: self.limit]
        if len(found) == len(page):
            return page, None
        return page, f"{(page[-1].dated - EARLIEST) // _INSTANT}-{page[-1].pk}"


class PaymentListing(ByDate):
    DATING = PAYMENT_DATE


class RefundListing(ByDate):
    DATING = REFUND_DATE

    payment: Filter | None = Field(None, serialization_alias="payment__ref")


class _Listed(Shape):
    ref: str
    order: str
    currency: str
    amount: fields.Amount
    provider_ref: str = ""


class ListedPayment(_Listed):
    status: PaymentStatus
    at: datetime = Field(description="When it got this status.")
    refunded: fields.Amount = Field(description="Includes refunds that are known only as a total.")
    charged_back: fields.Amount
    disputed: bool
    dispute: Dispute | None = None
    returned_at: datetime | None = None
    doubt: str = ""


class ListedRefund(_Listed):
    payment: str
    kind: AdjustmentKind
    status: AdjustmentStatus
    at: datetime = Field(description="When it ended, or else `created_at`.")
    created_at: datetime
    outside: bool


def _of_order(rows: QuerySet[Any]) -> QuerySet[Any]:
    named: QuerySet[Any] = rows.annotate(order_ref=F("order__ref"), currency=F("order__currency"))
    return named


def _in_major_units(row: Any, *names: str) -> dict[str, Any]:
    return {name: money.to_major(getattr(row, name), row.currency) for name in names}


class Payments(Format[Payment]):
    name = "payment"
    model = Payment
    shape = ListedPayment

    def rows(self) -> QuerySet[Payment]:
        return _of_order(Payment.objects.all())

    def dump(self, row: Any) -> Shape:
        amounts = _in_major_units(row, "amount", "refunded", "charged_back")
        return ListedPayment.of(row, order=row.order_ref, **amounts)


class Refunds(Format[Adjustment]):
    name = "refund"
    model = Adjustment
    shape = ListedRefund

    def rows(self) -> QuerySet[Adjustment]:
        return _of_order(Adjustment.objects.annotate(payment_ref=F("payment__ref")))

    def dump(self, row: Any) -> Shape:
        names = {"order": row.order_ref, "payment": row.payment_ref}
        at = row.ended_at or row.created_at
        return ListedRefund.of(row, at=at, **names, **_in_major_units(row, "amount"))


payments = Routes("Payments and refunds", Payments())
payments.add_list(
    "/payments",
    "list_payments",
    PaymentListing,
    "Sorted by `at`. A payment whose status changes moves to its new time.",
    ref=Filter,
    provider_ref=Filter,
    status=PaymentStatus,
)

refunds = Routes("Payments and refunds", Refunds())
refunds.add_list(
    "/refunds",
    "list_refunds",
    RefundListing,
    "Refunds and credits, sorted by `at`. One that ends moves to its new time.",
    ref=Filter,
    provider_ref=Filter,
    status=AdjustmentStatus,
    kind=AdjustmentKind,
)
