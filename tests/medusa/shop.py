"""A shop's staff and buyers, who use nothing but Medusa's own API.

Here only `age` writes to the database, since no API makes time pass.
"""

from typing import NamedTuple
from uuid import uuid4

import httpx
import psycopg
from psycopg.sql import SQL, Identifier

from tests.medusa.server import EMAIL
from tests.support.product import eventually

GATEWAY, MANUAL = "pp_gateway_test", "pp_system_default"
PRICE, STOCKED = 20, 10
BUYER = "buyer@example.com"


class PaidCart(NamedTuple):
    id: str
    session: dict


class Shop:
    def __init__(self, medusa):
        self.medusa = medusa
        self.http = httpx.Client(base_url=medusa.url, trust_env=False, timeout=120)
        token = self.post("/auth/user/emailpass", email=EMAIL, password=medusa.password)["token"]
        self.http.headers["Authorization"] = f"Bearer {token}"
        self.channel = self.make("sales-channels", name="Web")
        self.secret_key = self.key("secret")["token"]
        publishable = self.key("publishable")
        self.post(f"/admin/api-keys/{publishable['id']}/sales-channels", add=[self.channel])
        self.publishable_key = self.http.headers["x-publishable-api-key"] = publishable["token"]
        providers = [GATEWAY, MANUAL]
        self.region = self.make(
            "regions", name="Everywhere", currency_code="usd", payment_providers=providers
        )
        self.location = self.make("stock-locations", name="Warehouse")
        self.profile = self.make("shipping-profiles", name=self.location, type="default")
        self.zone = self.ship_from(self.location)
        self.shipping = self.shipping_option()

    def request(self, method, path, **body):
        response = self.http.request(method, path, json=body if method == "POST" else None)
        assert response.is_success, f"{method} {path}: {response.text}"
        return response.json() if "json" in response.headers["Content-Type"] else None

    def post(self, path, **body):
        return self.request("POST", path, **body)

    def get(self, path):
        [record] = self.request("GET", path).values()
        return record

    def make(self, kind, **fields):
        [record] = self.post(f"/admin/{kind}", **fields).values()
        return record["id"]

    def key(self, kind):
        return self.post("/admin/api-keys", title="Sweep Console", type=kind)["api_key"]

    def ship_from(self, location):
        path = f"/admin/stock-locations/{location}"
        self.post(f"{path}/sales-channels", add=[self.channel])
        self.post(f"{path}/fulfillment-providers", add=["manual_manual"])
        self.post(f"{path}/fulfillment-sets", name=location, type="shipping")
        [fulfillment] = self.get(f"{path}?fields=*fulfillment_sets")["fulfillment_sets"]
        zones = self.post(
            f"/admin/fulfillment-sets/{fulfillment['id']}/service-zones", name=location
        )
        return zones["fulfillment_set"]["service_zones"][0]["id"]

    def shipping_option(self):
        return self.make(
            "shipping-options",
            name="Post",
            service_zone_id=self.zone,
            shipping_profile_id=self.profile,
            provider_id="manual_manual",
            price_type="flat",
            type={"label": "Post", "code": "post"},
            prices=[{"currency_code": "usd", "amount": 0}],
        )

    def product(self, price=PRICE, **variant):
        """A product's variant and its inventory item, with stock of their own."""
        item = self.make("inventory-items", sku=uuid4().hex)
        self.post(
            f"/admin/inventory-items/{item}/location-levels",
            location_id=self.location,
            stocked_quantity=STOCKED,
        )
        variant |= {
            "title": "Mug",
            "options": {"Size": "One"},
            "prices": [{"currency_code": "usd", "amount": price}],
            "inventory_items": [{"inventory_item_id": item, "required_quantity": 1}],
        }
        made = self.post(
            "/admin/products",
            title=uuid4().hex,
            status="published",
            shipping_profile_id=self.profile,
            sales_channels=[{"id": self.channel}],
            options=[{"title": "Size", "values": ["One"]}],
            variants=[variant],
        )
        return made["product"]["variants"][0]["id"], item

    def promotion(self, budget=None, **fields):
        """The code of a promotion that takes $5 off an order."""
        code = uuid4().hex
        if budget:
            fields["campaign"] = {"name": code, "campaign_identifier": code, "budget": budget}
        method = {"type": "fixed", "target_type": "order", "value": 5, "currency_code": "usd"}
        fields |= {"type": "standard", "status": "active", "application_method": method}
        self.post("/admin/promotions", code=code, **fields)
        return code

    def levels(self, item):
        path = f"/admin/inventory-items/{item}/location-levels"
        return self.request("GET", path)["inventory_levels"]

    def level(self, item):
        return next(each for each in self.levels(item) if each["location_id"] == self.location)

    def reservations(self, item):
        found = self.request("GET", f"/admin/reservations?inventory_item_id={item}")
        return {each["id"] for each in found["reservations"]}

    def restock(self, item, quantity):
        path = f"/admin/inventory-items/{item}/location-levels/{self.location}"
        self.post(path, stocked_quantity=quantity)

    def reserve(self, item, line=None, quantity=1):
        where = {"inventory_item_id": item, "location_id": self.location}
        return self.make("reservations", **where, line_item_id=line, quantity=quantity)

    def move(self, reservation, item):
        """Move a reservation to a new warehouse. Medusa goes on counting it at the old one too."""
        location = self.make("stock-locations", name="Annex")
        path = f"/admin/inventory-items/{item}/location-levels"
        self.post(path, location_id=location, stocked_quantity=STOCKED)
        self.post(f"/admin/reservations/{reservation}", location_id=location)

    def cart(self, variant, shipping=None, code=None):
        cart = self.post(
            "/store/carts",
            region_id=self.region,
            email=BUYER,
            items=[{"variant_id": variant, "quantity": 2}],
        )["cart"]["id"]
        self.post(f"/store/carts/{cart}/shipping-methods", option_id=shipping or self.shipping)
        if code:
            self.post(f"/store/carts/{cart}/promotions", promo_codes=[code])
        return cart

    def begin_payment(self, cart, outcome="authorized", provider=GATEWAY):
        """The session, at which the gateway will answer with `outcome`."""
        collection = self.post("/store/payment-collections", cart_id=cart)["payment_collection"]
        path = f"/store/payment-collections/{collection['id']}/payment-sessions"
        collection = self.post(path, provider_id=provider, data={"outcome": outcome})
        return collection["payment_collection"]["payment_sessions"][0]

    def order(self, variant, outcome="authorized", provider=GATEWAY, **choices):
        cart = self.cart(variant, **choices)
        session = self.begin_payment(cart, outcome, provider) if outcome else None
        order = self.post(f"/store/carts/{cart}/complete")["order"]
        return self.get(f"/admin/orders/{order['id']}") | {
            "line": order["items"][0]["id"],
            "session": session,
            "cart": cart,
        }

    def draft(self, variant):
        items = [{"variant_id": variant, "quantity": 1}]
        where = {"region_id": self.region, "sales_channel_id": self.channel}
        made = self.post("/admin/draft-orders", **where, email=BUYER, items=items)
        return made["draft_order"] | {"line": made["draft_order"]["items"][0]["id"]}

    def replace(self, order, variant):
        """A claim: one of a fulfilled order's items was lost, and another is reserved for it."""
        claim = self.post("/admin/claims", order_id=order["id"], type="replace")["claim"]
        path = f"/admin/claims/{claim['id']}"
        self.post(f"{path}/claim-items", items=[{"id": order["line"], "quantity": 1}])
        self.post(f"{path}/outbound/items", items=[{"variant_id": variant, "quantity": 1}])
        self.post(f"{path}/outbound/shipping-method", shipping_option_id=self.shipping)
        self.post(f"{path}/request")

    def pay_again(self, order):
        """The buyer follows a payment link, and begins a new transfer."""
        path = f"/store/payment-collections/{order['session']['payment_collection_id']}"
        data = {"outcome": "pending_authorization"}
        self.post(f"{path}/payment-sessions", provider_id=GATEWAY, data=data)

    def fulfill(self, order, quantity):
        items = [{"id": order["line"], "quantity": quantity}]
        path = f"/admin/orders/{order['id']}/fulfillments"
        self.post(path, items=items, location_id=self.location)

    def cancel(self, order):
        self.post(f"/admin/orders/{order['id']}/cancel")

    def archive(self, order):
        self.post(f"/admin/orders/{order['id']}/archive")

    def status(self, order):
        return self.get(f"/admin/orders/{order['id']}")["status"]

    def orders_of(self, cart):
        links = "SELECT order_id FROM order_cart WHERE cart_id = %s AND deleted_at IS NULL"
        return self.read(links, cart)

    def payment(self, session):
        found = self.request("GET", f"/admin/payments?payment_session_id={session['id']}")
        return next(iter(found["payments"]), None)

    def report_capture(self, session):
        """The gateway's webhook. Medusa records the payment, then tries to complete its cart."""
        event = {"action": "captured", "session_id": session["id"], "amount": session["amount"]}
        self.post("/hooks/payment/gateway_test", **event)
        eventually(lambda: (self.payment(session) or {}).get("captured_at"))

    def paid_cart(self, variant, **choices):
        """The payment arrives while the region has its gateway turned off, so no order follows."""
        cart = self.cart(variant, **choices)
        session = self.begin_payment(cart)
        self.offer(MANUAL)
        self.report_capture(session)
        tried = "SELECT FROM workflow_execution WHERE state = 'reverted' AND context::text ~ %s"
        eventually(lambda: self.read(tried, cart))
        self.offer(GATEWAY, MANUAL)
        return PaidCart(cart, session)

    def offer(self, *providers):
        self.post(f"/admin/regions/{self.region}", payment_providers=providers)

    def movements(self, session):
        """What the gateway did with the buyer's money."""
        lines = map(str.split, self.medusa.books.read_text().splitlines())
        return [what for payment, what in lines if payment == session["data"]["id"]]

    def read(self, query, *values):
        with psycopg.connect(self.medusa.read_url) as database:
            return database.execute(query, values).fetchall()

    def age(self, days, only="%"):
        """Make all that has happened so far older, or only one table's rows."""
        with psycopg.connect(self.medusa.write_url) as database:
            times = database.execute(
                "SELECT table_name, column_name FROM information_schema.columns"
                " WHERE table_schema = 'public' AND column_name IN ('created_at', 'updated_at')"
                " AND table_name LIKE %s",
                [only],
            )
            for names in times.fetchall():
                earlier = SQL("UPDATE {0} SET {1} = {1} - make_interval(days => %s)")
                database.execute(earlier.format(*map(Identifier, names)), [days])
