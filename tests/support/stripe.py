"""Two stand-ins for Stripe, on loopback: localstripe, and our own for what that cannot do."""

import hmac
import json
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.support.product import ApplicationClient

KEY, SECRET = "sk_test_nobodyMaySeeThis", "whsec_nobodyMaySeeThis"

# Its own command would listen on every interface, and write to a shared file.
LOCALSTRIPE = """
import socket, sys
from localstripe.server import app, store, web
store.dump_to_disk = lambda: None
web.run_app(app, sock=socket.socket(fileno=int(sys.argv[1])), print=None)
"""


@contextmanager
def localstripe():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        number = listening.fileno()
        process = subprocess.Popen(
            [sys.executable, "-c", LOCALSTRIPE, str(number)], pass_fds=[number]
        )
        try:
            yield f"http://127.0.0.1:{listening.getsockname()[1]}"
        finally:
            process.kill(), process.wait()


def notify(about, event="evt_1", secret=SECRET, age=0):
    """Post a signed event about an object, as Stripe does."""
    body = about if isinstance(about, str) else json.dumps({"id": event, "data": {"object": about}})
    at = int(time.time()) - age
    signature = hmac.new(secret.encode(), f"{at}.{body}".encode(), "sha256").hexdigest()
    return ApplicationClient(enforce_csrf_checks=True).post(
        "/webhooks/stripe/",
        body,
        "application/json",
        headers={"Stripe-Signature": f"t={at},v1={signature}"},
    )


class Refusal(Exception):
    pass


class FakeStripe(ThreadingHTTPServer):
    """It keeps idempotency keys, and lists every intent that took money in `charges`."""

    KINDS = {
        "payment_intents": ("pi", "payment_intent", {"status": "requires_confirmation"}),
        "checkout/sessions": ("cs", "checkout.session", {"status": "open"}),
        "customers": ("cus", "customer", {}),
        "balance_transactions": ("cbtxn", "customer_balance_transaction", {}),
        "refunds": ("re", "refund", {"status": "succeeded", "currency": "usd"}),
        "invoices": ("in", "invoice", {"status": "draft", "subtotal": 0}),
        "invoiceitems": ("ii", "invoiceitem", {}),
        "invoice_payments": ("inpay", "invoice_payment", {}),
    }

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.objects, self.answers, self.charges, self.posts = {}, {}, [], []
        self.lose = None  # The end of the path whose next reply is dropped.
        self.canned = None  # A status and a body, for every request.

    def add(self, kind, **fields):
        prefix, name, usual = self.KINDS[kind]
        new = {"id": f"{prefix}_{len(self.objects) + 1}", "object": name, **usual, **fields}
        self.objects[new["id"]] = new
        return new

    def intent(self, status, **more):
        return self.add(
            "payment_intents", **{"amount": 4000, "currency": "usd"} | more, status=status
        )

    def all(self, kind, **wanted):
        found = (each for each in self.objects.values() if each["object"] == self.KINDS[kind][1])
        return [each for each in found if wanted.items() <= each.items()]

    def get(self, kind, id_, verb, params):
        if id_:
            return self.objects[id_]
        params.pop("limit", None)
        return {"object": "list", "has_more": False, "data": self.all(kind, **params)}

    def post(self, kind, id_, verb, params):
        if id_:
            getattr(self, verb)(self.objects[id_])
            return self.objects[id_]
        if kind == "invoiceitems":
            self.objects[params["invoice"]]["subtotal"] += params["amount"]
        if kind == "refunds":
            self.objects[params["payment_intent"]]["latest_charge"] = {"amount_refunded": 1}
        return self.add(kind, **params)

    def confirm(self, intent):
        if intent["payment_method"] == "pm_declined":
            intent["status"] = "requires_payment_method"
            raise Refusal("Your card was declined.")
        intent["status"] = "succeeded"
        self.charges.append(intent["amount"])

    def cancel(self, intent):
        if self.all("checkout/sessions", payment_intent=intent["id"]):
            raise Refusal("It belongs to a Checkout Session.")
        if not intent["status"].startswith("requires_"):
            raise Refusal(f"It is {intent['status']}.")
        intent["status"] = "canceled"

    def expire(self, session):
        session["status"] = "expired"
        self.objects.get(session.get("payment_intent"), {})["status"] = "canceled"

    def send(self, invoice):
        invoice.update(status="open", amount_remaining=invoice["subtotal"])


class Handler(BaseHTTPRequestHandler):
    ROUTE = re.compile(
        r"/v1/(?:customers/cus_\w+/(?=bal))?(checkout/sessions|\w+)(?:/(\w+))?(?:/(\w+))?"
    )

    def do_GET(self):
        self.reply(*self.act(self.server.get, urlsplit(self.path).query))

    def do_POST(self):
        fake, key = self.server, self.headers["Idempotency-Key"]
        form = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        fake.posts.append(self.path)
        fake.answers[key] = fake.answers.get(key) or self.act(fake.post, form)
        if fake.lose and self.path.endswith(fake.lose):
            fake.lose = None
        else:
            self.reply(*fake.answers[key])

    def act(self, method, form):
        if self.server.canned:
            return self.server.canned
        params = {"metadata": {}} if self.command == "POST" else {}
        for name, value in parse_qsl(form):
            if name.startswith("metadata["):
                params["metadata"][name[9:-1]] = value
            else:
                params[name] = int(value) if name == "amount" else value
        try:
            route = self.ROUTE.fullmatch(urlsplit(self.path).path)
            return 200, json.dumps(method(*route.groups(), params))
        except KeyError as missing:
            return 404, json.dumps({"error": {"message": f"No such object: {missing}"}})
        except Refusal as refusal:
            return 400, json.dumps({"error": {"message": str(refusal)}})

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
