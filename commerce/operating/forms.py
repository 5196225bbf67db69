"""What the operator's actions ask for, besides a reason."""

from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, cast
from uuid import uuid4

from django import forms
from django.utils import timezone

from commerce import services
from commerce.facts.orders import REFUNDABLE
from commerce.models import Order, Payment, Stock
from sweeps import money
from sweeps.records.fields import LARGEST_AMOUNT, LARGEST_COUNT
from sweeps.times import LATEST, parse_time

_DEADLINES = ("pay_by", "expires_at", "valid_until")


class RecordForm(forms.Form):
    def __init__(self, record: Any, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.record = record


class AmountField(forms.DecimalField):
    """Typed in major units, and cleaned to minor ones."""

    def __init__(self, currency: str, initial: int) -> None:
        self.currency = currency
        super().__init__(
            label=f"Amount in {currency}",
            initial=money.to_major(initial, currency),
            min_value=money.to_major(1, currency),
            max_value=LARGEST_AMOUNT,
            decimal_places=money.decimals(currency),
        )

    def clean(self, value: Any) -> int:
        return money.to_minor(cast(Decimal, super().clean(value)), self.currency)


class DeadlineForm(RecordForm):
    until = forms.CharField(widget=forms.DateTimeInput({"type": "datetime-local"}))

    def __init__(self, record: Any, **arguments: Any) -> None:
        super().__init__(record, **arguments)
        self.zone = record.workspace.zone
        [current] = (getattr(record, name) for name in _DEADLINES if hasattr(record, name))
        self.earliest = max(current or timezone.now(), timezone.now())
        suggested = min(self.earliest, LATEST - timedelta(days=2)).astimezone(self.zone)
        self.fields["until"].label = f"Until ({self.zone})"
        self.fields["until"].initial = f"{suggested + timedelta(days=1):%Y-%m-%dT%H:%M}"

    def clean_until(self) -> datetime:
        try:
            until = parse_time(self.cleaned_data["until"], self.zone, is_deadline=True)
        except ValueError as error:
            raise forms.ValidationError(f"{error}.") from None
        if until >= LATEST:
            raise forms.ValidationError(f"Choose a time before {LATEST:%Y-%m-%d}.")
        if until <= self.earliest:
            raise forms.ValidationError("Choose a time after both now and the current deadline.")
        return until


class RefundForm(RecordForm):
    HOW = {
        "refund": "Refund it through Accounting",
        "credit": "Credit the buyer's account through Accounting",
        "made": "Only record it: I made the refund elsewhere",
    }

    ref = forms.CharField(widget=forms.HiddenInput, max_length=100)  # A resent form is not new.
    payment = forms.ModelChoiceField(Payment.objects.none(), empty_label=None)

    def __init__(self, record: Order, **arguments: Any) -> None:
        super().__init__(record, **arguments)
        payments = record.payments.filter(Payment.HAS_MONEY).order_by("-pk")
        left = next((each.amount - each.refunded for each in payments), 0)
        owed = Order.objects.values_list(REFUNDABLE, flat=True).get(pk=record.pk)
        cast(Any, self.fields["payment"]).queryset = payments
        self.fields["ref"].initial = f"refund-{uuid4().hex[:12]}"
        self.fields["amount"] = AmountField(record.currency, min(owed, left) if owed > 0 else left)
        ways = self.HOW if services.configured("accounting") else {"made": self.HOW["made"]}
        self.fields["how"] = forms.ChoiceField(choices=ways.items(), label="How")


class PaymentOutcomeForm(RecordForm):
    def __init__(self, record: Payment, **arguments: Any) -> None:
        super().__init__(record, **arguments)
        outcomes = [each for each in Payment.Status if each not in Payment.IN_FLIGHT]
        possible = [each for each in outcomes if record.can_become(each, timezone.now())]
        choices = [("", "Choose"), *((each.value, each.label) for each in possible)]
        self.expected = money.display(record.amount, record.order.currency)
        self.fields["status"] = forms.ChoiceField(choices=choices, label="Outcome")
        self.fields["amount"] = AmountField(record.order.currency, record.amount)
        self.fields["differs"] = forms.BooleanField(
            label=f"The amount really was not {self.expected}", required=False
        )

    def clean(self) -> None:
        amount = self.cleaned_data.get("amount", self.record.amount)
        if not self.cleaned_data.pop("differs") and amount != self.record.amount:
            raise forms.ValidationError(
                f"The payment was for {self.expected}. Correct it, or confirm that it differs."
            )


class AdjustmentOutcomeForm(RecordForm):
    status = forms.ChoiceField(
        choices=[("", "Choose"), ("succeeded", "Succeeded"), ("failed", "Failed")], label="Outcome"
    )


class CountForm(RecordForm):
    def __init__(self, record: Stock, **arguments: Any) -> None:
        super().__init__(record, **arguments)
        if not record.pooled:
            self.fields["on_hand"] = forms.IntegerField(
                label="On hand, including what is reserved",
                initial=record.on_hand,
                min_value=0,
                max_value=LARGEST_COUNT,
            )
