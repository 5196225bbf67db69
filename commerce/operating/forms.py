"""The forms of the buttons on orders, carts, grants and stock. The console adds the reason."""

from datetime import datetime, timedelta
from decimal import Decimal
from hashlib import sha256
from typing import Any, cast

from django import forms
from django.utils import timezone

from commerce.facts.orders import NET
from commerce.models import Order, Stock
from sweeps.toolkit.formats import fields
from sweeps.toolkit.text import LATEST, money, parse_time

_DEADLINES = ("pay_by", "expires_at", "valid_until")


class RecordForm(forms.Form):
    """A form that is invalid if the value of `depends_on` has changed since its page was shown."""

    seen = forms.CharField(widget=forms.HiddenInput, required=False)

    def __init__(self, record: Any, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.record = record
        self.fields["seen"].initial = sha256(repr(self.depends_on()).encode()).hexdigest()[:16]

    def depends_on(self) -> object:
        return None

    def clean(self) -> dict[str, Any] | None:
        if self.cleaned_data.pop("seen", "") not in ("", self.fields["seen"].initial):
            noun = self.record._meta.verbose_name
            raise forms.ValidationError(
                f"The {noun} has changed since you opened this page, so nothing was done. "
                "Look at it again."
            )
        return None


class OrderForm(RecordForm):
    """A form that depends on the order's status, total, lines and money."""

    def depends_on(self) -> object:
        order = self.record
        lines = order.lines.exclude(quantity=0).order_by("pk").values_list("stock", "quantity")
        net = int(order.row.values_list(NET, flat=True).get())
        return order.status, order.total, net, order.refunds_owed, [*lines]


class AmountField(forms.DecimalField):
    """An amount that is typed in major units, and cleaned to minor units."""

    def __init__(
        self, currency: str, initial: int | None, label: str = "Amount", least: int = 1
    ) -> None:
        self.currency = currency
        super().__init__(
            label=f"{label} in {currency}",
            initial=None if initial is None else money.to_major(initial, currency),
            min_value=money.to_major(least, currency),
            max_value=fields.LARGEST_AMOUNT,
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


class AmendForm(OrderForm):
    def __init__(self, record: Order, **arguments: Any) -> None:
        super().__init__(record, **arguments)
        self.lines = list(record.lines.exclude(quantity=0).select_related("stock").order_by("pk"))
        self.fields["total"] = AmountField(record.currency, record.total, "Total", least=0)
        for line in self.lines:
            self.fields[f"line{line.pk}"] = quantity_field(
                f"Quantity of {line.stock.sku}", line.quantity, fields.LARGEST_COUNT
            )
        self.fields["sku"] = forms.CharField(label="Add a SKU", required=False, max_length=200)
        self.fields["quantity"] = quantity_field("Quantity to add", 1, fields.LARGEST_COUNT)

    def clean(self) -> dict[str, Any]:
        super().clean()
        given = self.cleaned_data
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
            self.fields["on_hand"] = quantity_field(
                "On hand, including what is reserved", record.on_hand, fields.LARGEST_COUNT
            )

    def depends_on(self) -> object:
        return self.record.on_hand
