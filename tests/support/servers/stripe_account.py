"""What a Stripe account does with payments and invoices, as Stripe's documentation describes it.

Amounts are in minor units. An intent always holds its `latest_charge` expanded.
"""

import copy
import time

MINIMUM_CHARGE = 50
DAY = 86_400


class Refusal(Exception):
    pass


class Account:
    KINDS = {
        "payment_intents": ("pi", "payment_intent", {"status": "requires_confirmation"}),
        "checkout/sessions": ("cs", "checkout.session", {"status": "open"}),
        "charges": ("ch", "charge", {}),
        "customers": ("cus", "customer", {"balance": 0}),
        "balance_transactions": ("cbtxn", "customer_balance_transaction", {}),
        "refunds": ("re", "refund", {"status": "succeeded", "currency": "usd"}),
        "disputes": ("dp", "dispute", {"currency": "usd"}),
        "invoices": ("in", "invoice", {"status": "draft", "subtotal": 0, "currency": "usd"}),
        "invoiceitems": ("ii", "invoiceitem", {}),
        "invoice_payments": ("inpay", "invoice_payment", {}),
        "events": ("evt", "event", {}),
    }

    def __init__(self):
        self.objects = {}
        self.charges = []  # Each amount that a confirmation or a capture took.

    def add(self, kind, **fields):
        """Store an object as it is given, with no check, effect or event."""
        prefix, name, usual = self.KINDS[kind]
        new = {"id": f"{prefix}_{len(self.objects) + 1}", "object": name, **usual}
        new |= {"created": int(time.time()), **fields}
        self.objects[new["id"]] = new
        return new

    def all(self, kind, **wanted):
        found = (each for each in self.objects.values() if each["object"] == self.KINDS[kind][1])
        return [each for each in found if wanted.items() <= each.items()]

    def change(self, thing, event, **fields):
        """Change an object, and list an event about it. No webhook is sent."""
        thing.update(fields)
        self.add("events", type=event, data={"object": copy.deepcopy(thing)})
        return thing

    def create(self, kind, **params):
        if kind == "refunds":
            return self.refund(self.objects[params.pop("payment_intent")], **params)
        if kind == "invoices":
            return self.draft(**params)
        if kind == "invoiceitems":
            self.objects[params["invoice"]]["subtotal"] += params["amount"]
        if kind == "balance_transactions":
            self.objects[params["customer"]]["balance"] += params["amount"]
        return self.add(kind, **params)

    # Payments

    def intent(self, status, **more):
        usual = {"amount": 4000, "currency": "usd", "latest_charge": {}}
        return self.add("payment_intents", **usual | more, status=status)

    def confirm(self, intent, **_):
        if intent["payment_method"] == "pm_declined":
            intent["status"] = "requires_payment_method"
            raise Refusal("Your card was declined.")
        self._take(intent, intent["amount"])

    def capture(self, intent, amount_to_capture=None):
        amount = amount_to_capture or intent["amount"]
        if intent["status"] != "requires_capture" or amount > intent["amount"]:
            raise Refusal("That cannot be captured.")
        self._take(intent, amount)

    def _take(self, intent, amount):
        self.charges.append(amount)
        intent.setdefault("latest_charge", {})
        self.change(intent, "payment_intent.succeeded", status="succeeded", amount_received=amount)

    def cancel(self, intent):
        """A bank debit can be cancelled even while it is `processing`."""
        if self.all("checkout/sessions", payment_intent=intent["id"]):
            raise Refusal("It belongs to a Checkout Session.")
        if intent["status"] in ("succeeded", "canceled"):
            raise Refusal(f"It is {intent['status']}.")
        self.change(intent, "payment_intent.canceled", status="canceled")

    def expire(self, session):
        if session["status"] != "open":
            raise Refusal("Only an open session can be expired.")
        session["status"] = "expired"
        self.objects.get(session.get("payment_intent"), {})["status"] = "canceled"

    def refund(self, intent, amount, **more):
        charge = intent["latest_charge"]
        refunded = charge.get("amount_refunded", 0) + amount  # Pending refunds count here.
        if refunded > intent.get("amount_received", intent["amount"]):
            raise Refusal("That is more than is left of the charge.")
        disputes = self.all("disputes", payment_intent=intent["id"])
        if any(each["status"] in ("needs_response", "under_review", "lost") for each in disputes):
            raise Refusal("The charge has been charged back.")
        charge["amount_refunded"] = refunded
        made = self.add("refunds", payment_intent=intent["id"], amount=amount, **more)
        return self.change(made, "refund.created")

    def bounce(self, refund):
        charge = self.objects[refund["payment_intent"]]["latest_charge"]
        charge["amount_refunded"] -= refund["amount"]
        why = "expired_or_canceled_card"
        self.change(refund, "refund.failed", status="failed", failure_reason=why)

    def dispute(self, intent, status="needs_response", **more):
        intent["latest_charge"]["disputed"] = True  # For good, even after a win.
        fields = {"amount": intent["amount"], "payment_intent": intent["id"], "status": status}
        return self.change(self.add("disputes", **fields | more), "charge.dispute.created")

    def decide(self, dispute, status):
        self.change(dispute, "charge.dispute.closed", status=status)

    # Invoices

    def draft(self, customer, days_until_due=30, **more):
        due_date = more.pop("due_date", None) or int(time.time()) + days_until_due * DAY
        if due_date < time.time():
            raise Refusal("The due date must be in the future.")
        coupon = 0 if more.get("discounts") == "" else self.objects[customer].get("coupon", 0)
        return self.add("invoices", customer=customer, due_date=due_date, coupon=coupon, **more)

    def send(self, invoice):
        if invoice["status"] != "draft":
            return
        customer, total = self.objects[invoice["customer"]], invoice["subtotal"] - invoice["coupon"]
        owed = total + customer["balance"]
        due = owed if owed >= MINIMUM_CHARGE else 0
        invoice.update(total=total, amount_due=due, starting_balance=customer["balance"])
        customer["balance"] = owed - due
        if not due:
            self.change(invoice, "invoice.paid", status="paid")
            return
        invoice["status"] = "open"
        intent = self.intent("requires_payment_method", amount=due, customer=customer["id"])
        self._attach(invoice, {"type": "payment_intent", "payment_intent": intent["id"]}, due)

    def intent_of(self, invoice):
        entry = self.all("invoice_payments", invoice=invoice["id"])[0]
        return self.objects[entry["payment"]["payment_intent"]]

    def pay(self, invoice):
        """The buyer pays what is left, on Stripe's page."""
        entry, intent = (
            self.all("invoice_payments", invoice=invoice["id"])[0],
            self.intent_of(invoice),
        )
        self._take(intent, intent["amount"])
        self._book(invoice, entry)

    def pay_outside(self, invoice, amount):
        """The shop records money that came by check or by wire."""
        self._book(invoice, self._attach(invoice, {"type": "payment_record"}, amount))

    def _attach(self, invoice, payment, amount):
        entry = {"invoice": invoice["id"], "payment": payment, "amount_requested": amount}
        return self.add("invoice_payments", status="open", **entry)

    def _book(self, invoice, entry):
        paid = {"amount_paid": entry["amount_requested"], "status": "paid"}
        self.change(entry, "invoice_payment.paid", **paid)
        default, *_ = entries = self.all("invoice_payments", invoice=invoice["id"])
        left = invoice["amount_due"] - sum(each.get("amount_paid", 0) for each in entries)
        if left > 0:
            default["amount_requested"] = self.intent_of(invoice)["amount"] = left
            return
        self._cancel_open_payments(invoice)
        self.change(invoice, "invoice.paid", status="paid")

    def void(self, invoice):
        if invoice["status"] != "open":
            raise Refusal(f"The invoice is {invoice['status']}.")
        self.objects[invoice["customer"]]["balance"] += invoice["starting_balance"]
        self._cancel_open_payments(invoice)
        self.change(invoice, "invoice.voided", status="void")

    def _cancel_open_payments(self, invoice):
        for entry in self.all("invoice_payments", invoice=invoice["id"], status="open"):
            entry["status"] = self.intent_of(invoice)["status"] = "canceled"
