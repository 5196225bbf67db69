"""What buyers do. Between them, they call for every effect that the checks count.

A deadline is either a few seconds away, and passes within the round, or a day away.
"""

from itertools import count

from tests.chaos.clock import in_seconds

DAY = 86_400
TOTAL, HALF = "40.00", "20.00"

# Counted, a pool of vouchers, one that grants access, and a supplier's.
SKUS = ("MUG", "GIFT", "PASS", "TOUR")
SCARCE = "RARE"


class Buyer:
    def __init__(self, storefront, workspace, ref, dice):
        self.storefront = storefront
        self.workspace = workspace
        self.ref = ref  # Of its cart and its order, and unique across workspaces.
        self.dice = dice
        self.steps = count(1)
        self.wait = storefront.world.clock.sleep

    def send(self, path, *, twice=False, **body):
        key, twice = f"{self.ref}.{next(self.steps)}", twice or self.dice.random() < 0.05
        return self.storefront.send(self.workspace, key, path, body, twice=twice)

    def choose(self):
        chosen = self.dice.sample(SKUS, self.dice.randint(1, 3))
        return [{"sku": sku, "quantity": self.dice.randint(1, 3)} for sku in chosen]

    def soon(self):
        return self.dice.uniform(1, 5)

    def fill_a_cart(self, seconds, items=None):
        items = items or self.choose()
        self.send("/carts", ref=self.ref, items=items, expires_at=in_seconds(seconds))

    def order(self, seconds=DAY, **terms):
        terms = {"status": "pending", "lines": [] if "cart" in terms else self.choose()} | terms
        due = seconds and in_seconds(seconds)
        self.send("/orders", ref=self.ref, currency="USD", total=TOTAL, pay_by=due, **terms)

    def report(self, status, amount=TOTAL, name="p"):
        payment = {"ref": f"{self.ref}-{name}", "status": status, "amount": amount}
        self.send(f"/orders/{self.ref}/payments", **payment)

    def pay_the_gateway(self, status="succeeded", amount=TOTAL, name="p"):
        """False if the payment has been cancelled."""
        payment = {"ref": f"{self.ref}-{name}", "status": status, "amount": amount}
        return self.at_the_gateway("/pay", **payment).is_success

    def at_the_gateway(self, path, **body):
        about = {"workspace": self.workspace, "order": self.ref, "currency": "USD"}
        return self.storefront.world.sandbox(path, **about, **body)

    def pay(self, status="succeeded", amount=TOTAL, name="p"):
        if self.pay_the_gateway(status, amount, name):
            self.report(status, amount, name)

    def ask_for_a_refund(self, amount, name="p", kind="refund"):
        refund = {"ref": f"{self.ref}-r", "payment": f"{self.ref}-{name}", "amount": amount}
        self.send(f"/orders/{self.ref}/refunds", kind=kind, status="requested", **refund)


def opens_the_shop(buyer):
    buyer.send("/stock", sku="MUG", on_hand=100_000)
    buyer.send("/stock", sku="PASS", on_hand=100_000, grant_days=30)
    buyer.send("/stock", sku="TOUR", on_hand=100_000, supplier="Tours")
    buyer.send("/stock", sku=SCARCE, on_hand=1)
    buyer.send("/vouchers", sku="GIFT", codes=[f"{buyer.ref}-{n}" for n in range(300)])


def restocks(buyer):
    buyer.send("/stock/MUG/adjustments", change=buyer.dice.randint(1, 9), twice=True)
    buyer.send("/vouchers", sku="GIFT", codes=[f"{buyer.ref}-{n}" for n in range(50)])


def checks_out(buyer):
    buyer.fill_a_cart(DAY, [{"sku": sku, "quantity": 2} for sku in buyer.dice.sample(SKUS, 4)])
    buyer.order(cart=buyer.ref, status="initiated")
    buyer.report("pending")
    buyer.pay()


def checks_out_as_the_cart_expires(buyer):
    buyer.fill_a_cart(seconds := buyer.soon())
    buyer.wait(seconds)
    buyer.order(cart=buyer.ref)
    buyer.pay()


def leaves_the_cart(buyer):
    buyer.fill_a_cart(buyer.soon())


def leaves_the_checkout(buyer):
    buyer.order(None, status="initiated")  # With a deadline, it would keep its stock until then.


def never_pays(buyer):
    buyer.order(buyer.soon())


def leaves_the_payment_page(buyer):
    buyer.order(buyer.soon())
    buyer.pay("pending")


def pays_and_the_callback_is_lost(buyer):
    payment = {"ref": f"{buyer.ref}-p", "status": "pending", "amount": TOTAL}
    buyer.order(1, payments=[payment])
    buyer.pay_the_gateway()


def pays_around_the_deadline(buyer):
    buyer.order(1)
    buyer.wait(buyer.soon())
    buyer.pay()


def pays_late_for_the_last_one(buyer):
    buyer.order(1, lines=[{"sku": SCARCE, "quantity": 1}])
    buyer.wait(2 * buyer.soon())
    buyer.pay()
    buyer.send(f"/stock/{SCARCE}/adjustments", change=1)


def authorizes(buyer):
    buyer.order()
    buyer.pay("authorized")


def authorizes_half_and_cancels(buyer):
    buyer.order()
    buyer.pay("authorized", HALF)
    buyer.send(f"/orders/{buyer.ref}/void")


def pays_half_and_cancels(buyer):
    buyer.order()
    buyer.pay(amount=HALF)
    buyer.send(f"/orders/{buyer.ref}/void")
    buyer.ask_for_a_refund(HALF)


def pays_twice(buyer):
    buyer.order()
    buyer.pay()
    buyer.pay(name="again")
    buyer.ask_for_a_refund(TOTAL, "again", buyer.dice.choice(["refund", "credit"]))


def is_invoiced(buyer):
    buyer.order(billed=True, terms=buyer.dice.choice(["pay_now", "on_account"]))


def pays_in_installments(buyer, account=None):
    installments = [{"amount": HALF, "due_at": in_seconds(each)} for each in (0, buyer.soon())]
    account = account or buyer.dice.choice(["card", "two-step"])
    buyer.order(billed=True, billing_account=account, installments=installments)


def is_declined(buyer):
    pays_in_installments(buyer, "declines")


def buys_a_mug(buyer):
    """Needs one call: the delivery."""
    buyer.order(lines=[{"sku": "MUG", "quantity": 1}])
    buyer.pay()


def buys_a_mug_with_no_callback(buyer):
    """Needs a lookup, and then the delivery."""
    payment = {"ref": f"{buyer.ref}-p", "status": "pending", "amount": TOTAL}
    buyer.pay_the_gateway()
    buyer.order(lines=[{"sku": "MUG", "quantity": 1}], payments=[payment])


def takes_a_trial(buyer):
    buyer.send("/grants", ref=buyer.ref, holder=buyer.ref, valid_until=in_seconds(buyer.soon()))


JOURNEYS = (
    restocks,
    checks_out,
    checks_out_as_the_cart_expires,
    leaves_the_cart,
    leaves_the_checkout,
    never_pays,
    leaves_the_payment_page,
    pays_and_the_callback_is_lost,
    pays_around_the_deadline,
    pays_late_for_the_last_one,
    authorizes,
    authorizes_half_and_cancels,
    pays_half_and_cancels,
    pays_twice,
    is_invoiced,
    pays_in_installments,
    is_declined,
    takes_a_trial,
)
