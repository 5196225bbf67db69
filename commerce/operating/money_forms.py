"""The forms of the buttons on payments and refunds. The console adds the reason."""

from typing import Any, cast

from django import forms

from commerce.actions.goods.restocking import restockable
from commerce.facts import keys
from commerce.facts.connections import has_accounting
from commerce.facts.orders import REFUND_DUE
from commerce.models import Adjustment, Order, Payment
from commerce.operating.forms import AmountField, OrderForm, RecordForm, quantity_field
from sweeps.toolkit.text import money

_CHOOSE = ("", "Choose")


def refund_due(order: Order) -> int:
    return int(order.row.values_list(REFUND_DUE, flat=True).get())


class RefundForm(OrderForm):
    THROUGH_ACCOUNTING = {
        "refund": "Refund it through Accounting",
        "credit": "Credit the buyer's account through Accounting",
    }
    ONLY_RECORDED = {
        "made": "Only record it: I made the refund at the provider",
        "outside": "Only record it: I paid it another way, such as in cash",
    }

    ref = forms.CharField(widget=forms.HiddenInput, max_length=100)
    payment = forms.ModelChoiceField(Payment.objects.none(), empty_label=None)

    def __init__(self, record: Order, **arguments: Any) -> None:
        super().__init__(record, **arguments)
        payments = record.payments.filter(Payment.HAS_MONEY).order_by("-pk")
        # Suggest the amount owed, if any, and repeat a failed refund's payment and kind.
        failed = record.adjustments.filter(status="failed", payment__in=payments).order_by("pk")
        retried = failed.last() if record.refunds_owed else None
        payment = retried.payment if retried else payments.first()
        in_progress = record.adjustments.filter(status=Adjustment.Status.IN_PROGRESS)
        owed = refund_due(record) - sum(in_progress.values_list("amount", flat=True))
        owed = min(max(owed, 0), payment.left if payment else 0)
        cast(Any, self.fields["payment"]).queryset = payments
        self.fields["payment"].initial = payment
        # The ref stays the same if the form is sent twice, by two people, or after a restore.
        number = record.adjustments.count()
        self.fields["ref"].initial = f"refund-{keys.derive(record, 'ref', number)[-12:]}"
        self.fields["amount"] = AmountField(record.currency, owed or None)
        ways = self.THROUGH_ACCOUNTING if has_accounting(payments) else {}
        ways = ways | self.ONLY_RECORDED
        self.fields["how"] = forms.ChoiceField(
            choices=ways.items(), label="How", initial=retried and retried.kind
        )
        self.skus = {}
        for index, (sku, most) in enumerate(sorted(restockable(record).items())):
            name = f"restock{index}"
            self.skus[name] = sku
            label = f"How many {sku} to restock (at most {most})"
            self.fields[name] = quantity_field(label, 0, most, required=False)

    def clean(self) -> None:
        super().clean()
        quantities = {sku: self.cleaned_data.pop(name, 0) for name, sku in self.skus.items()}
        self.cleaned_data["restock"] = {sku: each for sku, each in quantities.items() if each}


class WriteOffForm(OrderForm):
    def __init__(self, record: Order, **arguments: Any) -> None:
        super().__init__(record, **arguments)
        self.fields["amount"] = AmountField(record.currency, refund_due(record))


class PaymentOutcomeForm(RecordForm):
    def __init__(self, record: Payment, **arguments: Any) -> None:
        super().__init__(record, **arguments)
        self.expected = money.display(record.amount, record.order.currency)
        choices = [_CHOOSE, *outcomes(record).items()]
        self.fields["status"] = forms.ChoiceField(choices=choices, label="Outcome")
        self.fields["amount"] = AmountField(record.order.currency, record.amount)
        self.fields["differs"] = forms.BooleanField(
            label=f"The amount really was not {self.expected}", required=False
        )

    def depends_on(self) -> object:
        return self.record.status, self.record.amount

    def clean(self) -> None:
        super().clean()
        amount = self.cleaned_data.get("amount", self.record.amount)
        if not self.cleaned_data.pop("differs") and amount != self.record.amount:
            raise forms.ValidationError(
                f"The payment was for {self.expected}. Correct it, or confirm that it differs."
            )


def outcomes(payment: Payment) -> dict[str, str]:
    """The outcomes that a person can record. Recording the current status clears a doubt."""
    if payment.status == Payment.Status.SUCCEEDED:
        possible = {"succeeded": "It did succeed", "failed": "The bank has returned it"}
    elif payment.status == Payment.Status.DUPLICATE:
        possible = {"duplicate": "It is a duplicate", "succeeded": "It is a payment of its own"}
    else:
        ended = Payment.ENDED if payment.status in Payment.UNSETTLED else ()
        possible = {each.value: str(each.label) for each in (*Payment.RECEIVED, *ended)}
    return {key: label for key, label in possible.items() if payment.doubt or key != payment.status}


class DisputeForm(RecordForm):
    def __init__(self, record: Payment, **arguments: Any) -> None:
        super().__init__(record, **arguments)
        states = [each for each in Payment.Dispute.choices if each[0] != record.dispute]
        self.fields["dispute"] = forms.ChoiceField(choices=[_CHOOSE, *states], label="It is now")
        most = record.amount - record.refunded
        self.fields["taken"] = AmountField(record.order.currency, most, "If lost, the amount", 0)

    def depends_on(self) -> object:
        return self.record.dispute, self.record.refunded


class AdjustmentOutcomeForm(RecordForm):
    OUTCOMES = {
        "succeeded": "Succeeded",
        "failed": "Failed: the buyer has not had the money",
        "duplicate": "It is a duplicate of another refund",
    }

    def __init__(self, record: Adjustment, **arguments: Any) -> None:
        super().__init__(record, **arguments)
        possible = {key: label for key, label in self.OUTCOMES.items() if key != record.status}
        if record.status == Adjustment.Status.SUCCEEDED and record.is_at_provider:
            possible["outside"] = "It was paid another way than through the provider"
        choices = [_CHOOSE, *possible.items()]
        self.fields["status"] = forms.ChoiceField(choices=choices, label="Outcome")

    def depends_on(self) -> object:
        return self.record.status
