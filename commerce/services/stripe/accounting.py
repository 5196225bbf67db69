"""The Accounting adapter for Stripe. Whatever we create there has our ref in its metadata."""

from functools import partial

from commerce.services.stripe import events, identity, lookup
from commerce.services.stripe.client import API, call, connect
from commerce.services.stripe.invoices import Invoices
from commerce.services.stripe.pacing import RATE
from commerce.services.stripe.payments import Payments
from commerce.services.stripe.refunds import Refunds


class StripeAccounting:
    def __init__(
        self,
        api_key: str,
        url: str = API,
        timeout: float = 10,
        rate: int = RATE,
        account: str = "",
        name: str = "",
    ) -> None:
        """`account` is a Connect account to act as. `name` is that of a workspace's connection."""
        self.api = api = connect(api_key, url, timeout, rate, account, name)
        payments, refunds, invoices = Payments(api), Refunds(api), Invoices(api)
        self.find_payment = payments.find
        self.capture, self.cancel = payments.capture, payments.cancel
        self.charge, self.confirm = payments.charge, payments.confirm
        self.refund, self.find_refund = refunds.make, refunds.find
        self.send_invoice, self.find_invoice = invoices.send, invoices.find
        self.void_invoice, self.statement = invoices.void, invoices.statement
        self.trace, self.list_notices = partial(lookup.trace, api), partial(events.read_page, api)
        self.account_id = partial(identity.account_id, api, account)
        self.has_intent = partial(identity.has_intent, api)

    def ping(self) -> str:
        call(self.api.payment_intents.list, limit=1)
        return "Stripe accepted the key, and lets it read payments."
