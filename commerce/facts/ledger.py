"""The figures of the Money page. Each one's `about` says what it counts.

Over all time, taken, less refunded and disputed, is what the orders keep.

A flow is dated by when its money moved: a payment by its success, a refund by its end or by the
change in its payment's total, and a dispute by the report that changed its amount. An imported
write-off is dated by its order's void or creation.
"""

from typing import Any

from django.db.models import (
    BigIntegerField,
    Case,
    F,
    OuterRef,
    Q,
    Subquery,
    Sum,
    TextField,
    Value,
    When,
)
from django.db.models.functions import Cast, Coalesce, Concat

from commerce.facts import orders as facts
from commerce.facts.dating import PAYMENT_DATE, REFUND_DATE, Dating
from commerce.facts.figures import Columns, Figure, Part
from commerce.models import Adjustment, Difference, Order, Payment
from sweeps.toolkit.models import Event

_OF_ORDER = Columns("currency", page_id="id", order="ref", ref=Value(""), provider_ref=Value(""))
_OF_DIFFERENCE = Columns(
    "currency", "commerce:difference", "id", "payment__order__ref", "ref", Value("")
)


def _text(*pieces: Any) -> Concat:
    return Concat(*pieces, output_field=TextField())


_SUCCEEDED = Payment.objects.filter(status=Payment.Status.SUCCEEDED)
_UNREFUNDED = F("amount") - F("refunded")

TAKEN = Figure(
    "taken",
    "Taken",
    "Payments that succeeded, before refunds and the provider's fees.",
    [Part(_SUCCEEDED, F("amount"), PAYMENT_DATE, Value("Payment"))],
)

_MADE = Adjustment.objects.filter(status=Adjustment.Status.SUCCEEDED)
_OF_PAYMENT = _MADE.filter(payment=OuterRef("pk")).values("payment").annotate(sum=Sum("amount"))
_LISTED = Coalesce(Subquery(_OF_PAYMENT.values("sum")), 0, output_field=BigIntegerField())
_KIND = Case(
    When(kind=Adjustment.Kind.CREDIT, then=Value("Credit")),
    When(outside=True, then=Value("Refund, paid another way")),
    default=Value("Refund"),
)


def _had_succeeded(path: str = "") -> Q:
    succeeded = Q(**{f"{path}status": Payment.Status.SUCCEEDED})
    return succeeded | Q(**{f"{path}returned_at__isnull": False})


REFUNDED = Figure(
    "refunded",
    "Refunded",
    "Refunds and credits that succeeded.",
    [
        Part(_MADE.filter(_had_succeeded("payment__")), F("amount"), REFUND_DATE, _KIND),
        Part(
            Payment.objects.filter(_had_succeeded(), refunded__gt=0),
            F("refunded") - _LISTED,
            Dating("refunds_at", "at"),
            Value("Known only from the payment's total"),
        ),
    ],
)

_UNDECIDED = Q(dispute__in=Payment.UNDECIDED)

DISPUTED = Figure(
    "disputed",
    "Disputed",
    "Money in a dispute that is undecided or lost.",
    [
        Part(
            _SUCCEEDED.filter(~Q(dispute="") | Q(charged_back__gt=0)),
            Case(
                When(_UNDECIDED, then=_UNREFUNDED),
                default="charged_back",
                output_field=BigIntegerField(),
            ),
            Dating("dispute_at", "at"),
            Case(When(_UNDECIDED, then=Value("Undecided dispute")), default=Value("Lost dispute")),
        )
    ],
)

RETURNED = Figure(
    "returned",
    "Returned by the bank",
    "Payments that succeeded and then failed. Taken is already lower by this much.",
    [
        Part(
            Payment.objects.filter(returned_at__isnull=False),
            F("amount"),
            Dating("returned_at"),
            Value("Return"),
        )
    ],
)

_WRITE_OFFS = Event.objects.filter(
    record_id=Cast(OuterRef("pk"), TextField()),
    record_type=Order._meta.label_lower,
    kind="order.written_off",
).order_by("-pk")

WRITTEN_OFF = Figure(
    "written-off",
    "Written off",
    "What we owed to buyers, and chose not to pay.",
    [
        Part(
            Order.objects.filter(written_off__gt=0),
            F("written_off"),
            Dating("written_off_at", "voided_at", "created_at"),
            Coalesce(
                Subquery(_WRITE_OFFS.values(why=_text("actor", Value(": "), "reason"))[:1]),
                Value("Not in the audit log"),
                output_field=TextField(),
            ),
            _OF_ORDER,
        )
    ],
)

RECOVERED = Figure(
    "recovered",
    "Recovered by sweeps",
    "The part of Taken that a sweep found, captured or charged.",
    [Part(_SUCCEEDED.filter(recovered=True), F("amount"), PAYMENT_DATE, Value("Payment"))],
)

RELEASED = Figure(
    "released",
    "Released by sweeps",
    "The totals of unpaid orders whose stock a sweep put back on sale.",
    [
        Part(
            Order.objects.filter(status=Order.Status.VOID, void_reason=Order.LAPSED),
            F("total"),
            Dating("voided_at"),
            Value("Voided at its deadline"),
            _OF_ORDER,
        ),
        Part(
            Order.objects.filter(released_at__isnull=False),
            F("total"),
            Dating("released_at"),
            Value("Checkout never finished"),
            _OF_ORDER,
        ),
    ],
)

OWED = Figure(
    "owed",
    "Owed to buyers",
    "Money that orders have no claim to, and refunds that failed.",
    [
        Part(
            Order.objects.all(),
            facts.REFUND_DUE,
            Dating("created_at"),
            Case(
                When(refunds_owed__gt=0, then=Value("A refund failed")),
                When(status=Order.Status.VOID, then=Value("The order is void")),
                When(released_at__isnull=False, then=Value("Its stock was released")),
                default=Value("Overpaid"),
            ),
            _OF_ORDER,
            with_open=("refund_due", "refund_failed"),  # `actions.debts` keeps one for every debt.
        )
    ],
    is_flow=False,
)

_UNDOUBTED = Payment.objects.filter(doubt="")

IN_DOUBT = Figure(
    "in-doubt",
    "In doubt",
    "Payments whose outcome is unknown, contradicted or being looked up.",
    [
        Part(Payment.objects.exclude(doubt=""), _UNREFUNDED, PAYMENT_DATE, F("doubt")),
        Part(
            # The first test is redundant, but lets SQLite use the index of unsettled payments.
            _UNDOUBTED.filter(status__in=Payment.UNSETTLED, status=Payment.Status.UNCERTAIN),
            _UNREFUNDED,
            PAYMENT_DATE,
            Value("Its outcome is unknown."),
        ),
        Part(
            _UNDOUBTED.filter(check_at__isnull=False, status__in=Payment.RECEIVED),
            _UNREFUNDED,
            Dating("check_at"),
            Value("It is being looked up."),
        ),
    ],
    is_flow=False,
)

UNEXPLAINED = Figure(
    "unexplained",
    "Unexplained",
    "Differences from the provider's export that nobody has resolved.",
    [
        Part(
            Difference.objects.all(),
            F("stake"),
            Dating("found_at"),
            F("why"),
            _OF_DIFFERENCE,
            with_open=(Difference.EXCEPTION,),
        )
    ],
    is_flow=False,
)

OF_PAYMENTS = (TAKEN, REFUNDED, DISPUTED, RETURNED, RECOVERED)
FLOWS = (TAKEN, REFUNDED, DISPUTED, RETURNED, WRITTEN_OFF, RECOVERED, RELEASED)
BALANCES = (OWED, IN_DOUBT, UNEXPLAINED)
FIGURES = {each.name: each for each in (*FLOWS, *BALANCES)}
