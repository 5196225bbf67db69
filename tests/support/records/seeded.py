"""One record of each type, all named `secret`, and a valid body for each operation."""

from tests.support.api import new_order
from tests.support.records.commerce import item

LATER = "2099-01-01T00:00:00Z"

_NEW = {
    "/stock": {"sku": "secret", "on_hand": 1000},
    "/vouchers": {"sku": "secret pool", "codes": ["secret"]},
    "/carts": {"ref": "secret", "expires_at": LATER, "items": [item("secret")]},
    "/orders": new_order("secret", lines=[item("secret")], pay_by=LATER),
    "/grants": {"ref": "secret", "holder": "secret"},
    "/attention-kinds": {"name": "secret", "severity": "info"},
    "/attention-items": {"key": "secret", "kind": "secret", "title": "secret"},
    "/generations": {"ref": "secret", "request": "secret"},
}
BODIES = _NEW | {
    "/stock/{sku}/adjustments": {"change": 1},
    "/carts/{ref}/items": {"items": []},
    "/carts/{ref}/extend": {"expires_at": LATER},
    "/orders/{ref}/extend": {"pay_by": LATER},
    "/orders/{ref}/payments": {"ref": "secret", "status": "succeeded", "amount": "50.00"},
    "/orders/{ref}/refunds": {
        "ref": "r",
        "payment": "secret",
        "amount": "1",
        "status": "succeeded",
    },
    "/orders/{ref}/leases": {"sku": "secret", "status": "confirmed"},
    "/grants/{ref}/renew": {"valid_until": LATER},
    "/generations/{ref}/settle": {"status": "failed"},
    "/attention-items/{key}/assign": {"owner": ""},
    "/exceptions/{id}/assign": {"owner": ""},
    "/exceptions/{id}/resolve": {"reason": "Seen"},
}


def seed(api):
    for path, body in _NEW.items():
        api.post(path, **body)
    api.pay("secret", **BODIES["/orders/{ref}/payments"])  # Too much, which opens an exception.
