"""A program that calls the API with a token."""

import json
from uuid import uuid4

from django.utils import timezone

from sweeps import Context
from sweeps.actions import tokens
from sweeps.webhooks import endpoints
from tests.support.product import ApplicationClient
from tests.support.records.commerce import item, minutes
from tests.support.records.tickets import WorkspaceFactory


def token(workspace="acme", *, can_write=True, **expiry):
    home = WorkspaceFactory(slug=workspace)
    name = f"shop{home.tokens.count() or ''}"
    return tokens.issue(home, name, Context(timezone.now()), can_write=can_write, **expiry)


def endpoint(url, *kinds, workspace="acme"):
    return endpoints.add(WorkspaceFactory(slug=workspace), url, kinds, Context(timezone.now()))


class Api:
    def __init__(self, workspace="acme", **access):
        self.secret = token(workspace, **access)
        self.client = ApplicationClient(headers={"Authorization": f"Bearer {self.secret}"})

    def get(self, path, **query):
        return self.client.get(f"/api/v1{path}", query)

    def send(self, path, body=None, key=None):
        text = body if isinstance(body, str | bytes) else json.dumps(body or {})
        headers = {"Idempotency-Key": str(uuid4()) if key is None else key}
        return self.client.post(f"/api/v1{path}", text, "application/json", headers=headers)

    def read(self, path, **query):
        return accepted(self.get(path, **query))

    def post(self, path, /, **body):
        return accepted(self.send(path, body))

    def refusal(self, path, /, **body):
        """Its code, or for an invalid body, the first field at fault."""
        problem = refused(self.send(path, body))
        return problem["errors"][0]["field"] if "errors" in problem else problem["code"]

    def cart(self, *items, ref="c1", expires=30):
        return self.post("/carts", ref=ref, expires_at=minutes(expires), items=items or [item()])

    def order(self, ref="o1", **more):
        return self.post("/orders", **new_order(ref, **more))

    def pay(self, order="o1", **more):
        usual = {"ref": "p1", "status": "succeeded", "amount": "40.00"}
        return self.post(f"/orders/{order}/payments", **usual | more)


def new_order(ref="o1", **more):
    source = {} if "cart" in more else {"lines": [item()]}
    return {
        "ref": ref,
        "currency": "USD",
        "total": "40.00",
        "pay_by": minutes(30),
        **source,
        **more,
    }


def accepted(response):
    assert response.status_code < 300, response.text
    return response.json()


def refused(response):
    assert response["Content-Type"] == "application/problem+json", response.text
    assert response.json()["status"] == response.status_code
    return response.json()
