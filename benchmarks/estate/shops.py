"""Commerce's records: 80% of the estate. Counters, holds and ledger agree, and nothing is due."""

from benchmarks.estate.loading import Estate, home_of, numbered
from commerce.models import (
    Adjustment,
    Bill,
    Cart,
    CartItem,
    Grant,
    Hold,
    Movement,
    Order,
    OrderLine,
    Payment,
    RequestKey,
    Stock,
)

CARTS = 25
DELIVERED = 1000  # Of each stock item, before any was sold.


def load(estate: Estate) -> None:
    _carts(estate)
    _orders(estate)
    _money(estate)
    _stock(estate)
    estate.fill(
        Grant,
        numbered(estate, 20),
        id="n",
        workspace="home",
        ref="'grant-' || n",
        holder="'buyer' || n || '@example.com'",
        status="CASE WHEN at > @now - interval '45 days' THEN 'active' ELSE 'expired' END",
        valid_until="at + interval '45 days'",
    )
    estate.fill(
        RequestKey,
        numbered(estate, 13, days=6),
        workspace="home",
        key="md5(n::text)",
        fingerprint="md5(n::text)",
        expires_at="at + interval '1 minute'",
        completed_at="at",
    )


def _carts(estate: Estate) -> None:
    carts = numbered(estate, CARTS, live=0.08)
    own = {"id": "n", "workspace": "home"}
    times = {"created_at": "at", "expires_at": "at + interval '30 minutes'"}
    # An ordered cart's hold has gone to its order.
    status = "CASE WHEN live THEN 'open' WHEN n % 7 < 4 THEN 'abandoned' ELSE 'ordered' END"
    estate.fill(Cart, carts, **own, **times, ref="'cart-' || n", status=status)
    estate.fill(CartItem, carts, **own, cart="n", stock="sku", quantity=1)
    estate.fill(
        Hold,
        f"{carts} WHERE live OR n % 7 < 4",
        **own,
        **times,
        item="n",
        stock="sku",
        quantity=1,
        status="CASE WHEN live THEN 'active' ELSE 'released' END",
    )


def _orders(estate: Estate) -> None:
    def by_fate(unpaid: str, void: str, fulfilled: str) -> str:
        return f"CASE WHEN live THEN {unpaid} WHEN n % 7 = 0 THEN {void} ELSE {fulfilled} END"

    orders, pay_by = numbered(estate, 20, live=0.05), "at + interval '1 hour'"
    estate.fill(
        Order,
        orders,
        id="n",
        workspace="home",
        ref="'order-' || n",
        status=by_fate(
            "CASE WHEN n % 3 = 0 THEN 'pending' ELSE 'initiated' END", "'void'", "'fulfilled'"
        ),
        currency="CASE WHEN home % 3 = 0 THEN 'EUR' ELSE 'USD' END",
        total="1000 + n % 9000",
        customer="'buyer' || n || '@example.com'",
        created_at="at",
        pay_by=pay_by,
        voided_at=by_fate("NULL", pay_by, "NULL"),
        voided_by=by_fate("''", "'system'", "''"),
        void_reason=by_fate("''", f"'{Order.LAPSED}'", "''"),
        fulfilled_at=by_fate("NULL", "NULL", "at + interval '2 minutes'"),
    )
    common = {"workspace": "home", "stock": "sku", "quantity": 1}
    obligation = by_fate("'blocked'", "'cancelled'", "'fulfilled'")
    estate.fill(OrderLine, orders, **common, id="n", order="n", obligation=obligation)
    estate.fill(
        Hold,
        orders,
        **common,
        id=f"{estate.share(CARTS)} + n",
        line="n",
        status=by_fate("'active'", "'released'", "'confirmed'"),
        created_at="at",
    )


def _money(estate: Estate) -> None:
    paid = "commerce_order WHERE status = 'fulfilled'"
    part = {"workspace": "workspace_id", "order": "id", "amount": "total"}
    estate.fill(
        Payment,
        paid,
        **part,
        id="id",
        ref="'payment-' || id",
        status="'succeeded'",
        refunded="CASE WHEN id % 47 = 0 THEN total ELSE 0 END",
        at="fulfilled_at",
        provider_ref="'pi_' || id",
    )
    estate.fill(
        Adjustment,
        f"{paid} AND id % 47 = 0",
        **part,
        payment="id",
        ref="'refund-' || id",
        status="'succeeded'",
        refunded_before=0,
        created_at="fulfilled_at",
        provider_ref="'re_' || id",
    )
    estate.fill(
        Bill,
        f"{paid} AND id % 19 = 0",
        **part,
        kind="'invoice'",
        status="'accepted'",
        due_at="created_at",
        sent_at="created_at",
        provider_ref="'in_' || id",
    )


def _stock(estate: Estate) -> None:
    estate.fill(
        Stock,
        f"""generate_series(1, {estate.share(2)}) n LEFT JOIN (
            SELECT stock_id, count(*) FILTER (WHERE status = 'active') AS held,
                count(*) FILTER (WHERE status = 'confirmed') AS sold
            FROM commerce_hold GROUP BY 1
        ) holds ON stock_id = n""",
        id="n",
        workspace=home_of(estate, "n"),
        sku="'SKU-' || n",
        on_hand=f"{DELIVERED} - coalesce(sold, 0)",
        reserved="coalesce(held, 0)",
    )
    estate.fill(
        Movement,
        "commerce_stock",
        workspace="workspace_id",
        stock="id",
        kind="'ADJUST'",
        quantity=DELIVERED,
        at="@now - interval '91 days'",
    )
    estate.fill(
        Movement,
        """commerce_hold JOIN (VALUES
            ('active', 'ORDER_RESERVE'), ('released', 'ORDER_RESERVE'),
            ('confirmed', 'ORDER_RESERVE'), ('released', 'ORDER_RELEASE'),
            ('confirmed', 'ORDER_CONFIRM')
        ) moves (status, kind) USING (status) ORDER BY created_at, kind <> 'ORDER_RESERVE'""",
        workspace="workspace_id",
        stock="stock_id",
        hold="id",
        kind="kind",
        quantity="quantity",
        at="created_at",
    )
