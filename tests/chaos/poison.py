"""Records that no sweep can repair. Each must end up in front of a person, and hold up no other."""

from tests.chaos.people import buyers

REJECT = """
CREATE FUNCTION reject() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'Poisoned'; END $$
"""
TRIGGER = """
CREATE TRIGGER poison BEFORE UPDATE ON {table} FOR EACH ROW
WHEN (OLD.ref LIKE 'poison-%' AND NEW.status IN ('abandoned', 'void', 'fulfilled', 'expired'))
EXECUTE FUNCTION reject()
"""
DRIFT = "UPDATE commerce_stock SET reserved = 1 WHERE sku = %s"

# With the ref of a poison record, none of these can come to its end.
REJECTED = (buyers.leaves_the_cart, buyers.never_pays, buyers.checks_out, buyers.takes_a_trial)


def prepare(world):
    world.sql(REJECT)
    for table in ("commerce_cart", "commerce_order", "commerce_grant"):
        world.sql(TRIGGER.format(table=table))


def holds_stock_that_drifts(buyer):
    """The counter falls to 1 under a hold of 3."""
    buyer.send("/stock", sku=buyer.ref, on_hand=10)
    buyer.fill_a_cart(5, [{"sku": buyer.ref, "quantity": 3}])
    buyer.storefront.world.insist(DRIFT, buyer.ref)
