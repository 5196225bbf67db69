"""What the operator's actions ask for, besides a reason."""

from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, cast

from django import forms
from django.utils import timezone

from commerce.actions.amendments import digest
from commerce.models import Order, Stock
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

    def __init__(self, currency: str, initial: int, label: str = "Amount", least: int = 1) -> None:
        self.currency = currency
        super().__init__(
            label=f"{label} in {currency}",
            initial=money.to_major(initial, currency),
            min_value=money.to_major(least, currency),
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


class AmendForm(RecordForm):
    seen = forms.CharField(widget=forms.HiddenInput)

    def __init__(self, record: Order, **arguments: Any) -> None:
        super().__init__(record, **arguments)
        self.lines = list(record.lines.exclude(quantity=0).select_related("stock").order_by("pk"))
        named = [(line.stock.sku, line.quantity) for line in self.lines]
        self.fields["seen"].initial = digest(record.total, named)
        self.fields["total"] = AmountField(record.currency, record.total, "Total", least=0)
        for line in self.lines:
            self.fields[f"line{line.pk}"] = quantity_field(
                f"Quantity of {line.stock.sku}", line.quantity, LARGEST_COUNT
            )
        self.fields["sku"] = forms.CharField(label="Add a SKU", required=False, max_length=200)
        self.fields["quantity"] = quantity_field("Quantity to add", 1, LARGEST_COUNT)

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        if given.get("seen") != self.fields["seen"].initial:
            raise forms.ValidationError("The order has been amended meanwhile. Reload the page.")
        if self.errors:
            return given
        lines = [(line.stock, given[f"line{line.pk}"]) for line in self.lines]
        if sku := given["sku"]:
            stock = Stock.objects.filter(workspace=self.record.workspace_id, sku=sku).first()
            if stock is None:
                raise forms.ValidationError(f"There is no stock of {sku!r}.")
            lines.append((stock, given["quantity"]))
        lines = [(stock, quantity) for stock, quantity in lines if quantity]
        if self.lines and not lines:
            raise forms.ValidationError("That would leave no line. Void the order instead.")
        return {"total": given["total"], "lines": lines}


def quantity_field(
    label: str, initial: int, most: int, *, required: bool = True
) -> forms.IntegerField:
    return forms.IntegerField(
        label=label, initial=initial, min_value=0, max_value=most, required=required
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
