"""Buyers whose money changes after it has arrived. The shop's reports of it repeat and swap places.

Those who pay in halves lose the first before they pay the second. So their orders are never paid
in full meanwhile, and whether one may ship does not depend on a race.
"""

from tests.chaos.clock import now
from tests.chaos.people import clicks
from tests.chaos.people.buyers import HALF, TOTAL

REFUND_TAKES = 60  # Seconds. A buyer who has waited so long goes home.
AN_HOUR_PASSES = "UPDATE commerce_payment SET recheck_at = now() WHERE ref = %s"


def change(buyer, status="succeeded", amount=HALF, name="p", **more):
    """Change a payment at the gateway, and return the report that the shop will pass on."""
    payment = {"ref": f"{buyer.ref}-{name}", "status": status, "amount": amount, **more}
    buyer.at_the_gateway("/pay", **payment).raise_for_status()
    return payment | {"at": now()}


def pass_on(buyer, *reports, path="payments"):
    """In any order, and one of them twice."""
    reports = [*reports, buyer.dice.choice(reports)]
    for report in buyer.dice.sample(reports, len(reports)):
        buyer.send(f"/orders/{buyer.ref}/{path}", **report)


def has_a_half_returned(buyer):
    buyer.order()
    paid = change(buyer)
    pass_on(buyer, paid, change(buyer, "failed"))
    pass_on(buyer, change(buyer, name="rest"), paid)


def disputes_a_half(buyer, outcome="lost"):
    buyer.order()
    paid, disputed = change(buyer), change(buyer, dispute="open")
    pass_on(buyer, paid, disputed)
    pass_on(buyer, change(buyer, name="rest"), paid)
    buyer.wait(buyer.soon())
    pass_on(buyer, disputed, change(buyer, dispute=outcome))


def disputes_a_half_in_vain(buyer):
    disputes_a_half(buyer, "won")


def takes_it_all_back(buyer):
    """Before, during or after the delivery."""
    buyer.order()
    pass_on(buyer, paid := change(buyer, amount=TOTAL))
    buyer.wait(buyer.soon())
    how = buyer.dice.choice([{"status": "failed"}, {"dispute": "lost"}])
    pass_on(buyer, paid, change(buyer, amount=TOTAL, **how))


def overpays_and_the_refund_bounces(buyer):
    buyer.order()
    pass_on(buyer, change(buyer, amount="60.00"))
    buyer.ask_for_a_refund(HALF)
    refund = {"ref": f"{buyer.ref}-r", "payment": f"{buyer.ref}-p", "amount": HALF}
    clock = buyer.storefront.world.clock
    if clock.until(lambda: buyer.at_the_gateway("/bounce", **refund).is_success, REFUND_TAKES, 1):
        pass_on(buyer, refund | {"status": "failed", "at": now()}, path="refunds")
        if buyer.dice.random() < 0.5:
            clicks.write_off(buyer.storefront.world, buyer.ref, HALF)


def is_refunded_with_no_callback(buyer):
    buyer.order()
    pass_on(buyer, change(buyer, amount="60.00"))
    refund = {"ref": f"{buyer.ref}-r", "payment": f"{buyer.ref}-p", "amount": HALF}
    buyer.at_the_gateway("/refund", **refund).raise_for_status()
    buyer.storefront.world.insist(AN_HOUR_PASSES, refund["payment"])


def authorizes_more_than_the_amended_total(buyer):
    buyer.order()
    buyer.pay("authorized", "30.00")
    buyer.send(f"/orders/{buyer.ref}/amend", total=HALF, lines=buyer.choose())


JOURNEYS = (
    has_a_half_returned,
    disputes_a_half,
    disputes_a_half_in_vain,
    takes_it_all_back,
    overpays_and_the_refund_bounces,
    is_refunded_with_no_callback,
    authorizes_more_than_the_amended_total,
)
