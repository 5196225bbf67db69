from sweepconsole.sandbox.server import Sandbox

TOKEN = "token-that-nobody-may-see"


class Services(Sandbox):
    """The sandbox, with short ways to arrange and read its books."""

    def pay(self, status="succeeded", amount="40.00", ref="p1", order="o1", **more):
        named = {"workspace": "acme", "order": order, "ref": ref, "currency": "USD"}
        with self.lock:
            return self.books.pay(named | {"status": status, "amount": amount} | more)

    def keys(self, path):
        """The key of each request that reached a route."""
        return [each["key"] for each in self.requests if each["path"].endswith(path)]

    def amounts(self, book):
        return [each["amount"] for each in getattr(self.books, book)]

    @property
    def delivered(self):
        return [each["order"] for each in self.books.deliveries]
