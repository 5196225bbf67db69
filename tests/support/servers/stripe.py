"""Two stand-ins for Stripe, on loopback: localstripe, and our own for what that cannot do."""

import hmac
import json
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.support.product import ApplicationClient
from tests.support.servers.stripe_account import Account, Refusal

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


def notify(about, event="evt_1", secret=SECRET, age=0, to="/webhooks/stripe/", **more):
    """Post a signed event about an object, as Stripe does."""
    whole = {"id": event, "data": {"object": about}, **more}
    body = about if isinstance(about, str) else json.dumps(whole)
    at = int(time.time()) - age
    signature = hmac.new(secret.encode(), f"{at}.{body}".encode(), "sha256").hexdigest()
    return ApplicationClient(enforce_csrf_checks=True).post(
        to,
        body,
        "application/json",
        headers={"Stripe-Signature": f"t={at},v1={signature}"},
    )


class FakeStripe(Account, ThreadingHTTPServer):
    """An account behind Stripe's HTTP conventions: idempotency keys, filters and pages."""

    def __init__(self):
        Account.__init__(self)
        ThreadingHTTPServer.__init__(self, ("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers, self.posts, self.gets, self.versions = {}, [], [], set()
        self.lose = None  # The end of the path whose next reply is dropped.
        self.canned = None  # A status and a body, for every request.
        self.forbidden = set()  # The kinds of object that the key has no permission for.
        self.lock = threading.Lock()
        self.id = "acct_default"
        self.others = {}  # More accounts at this address, by key or by Connect id.

    def add_account(self, id_, *keys):
        account = FakeStripe()
        account.server_close()
        account.id = id_
        self.others |= dict.fromkeys((id_, *keys), account)
        return account

    def get(self, kind, id_, verb, params):
        if kind == "account":
            return {"object": "account", "id": self.id}
        if id_:
            return self.objects[id_]
        limit, after = int(params.pop("limit", 10)), params.pop("starting_after", None)
        since, types = int(params.pop("created", {}).get("gte", 0)), params.pop("types", None)
        if limit > 100 or len(types or ()) > 20:
            raise Refusal("That is too many.")
        found = [
            each
            for each in reversed(self.all(kind, **params))
            if each["created"] >= since and (not types or each["type"] in types.values())
        ]
        if after:
            found = found[found.index(self.objects[after]) + 1 :]
        return {"object": "list", "has_more": len(found) > limit, "data": found[:limit]}

    def post(self, kind, id_, verb, params):
        if id_:
            getattr(self, verb)(self.objects[id_], **params)
            return self.objects[id_]
        return self.create(kind, **params)


class Handler(BaseHTTPRequestHandler):
    ROUTE = re.compile(
        r"/v1/(?:customers/(cus_\w+)/(?=bal))?(checkout/sessions|\w+)(?:/(\w+))?(?:/(\w+))?"
    )

    @property
    def account(self):
        name = self.headers["Stripe-Account"] or self.headers["Authorization"].split()[-1]
        return self.server.others.get(name, self.server)

    def do_GET(self):
        self.account.gets.append(urlsplit(self.path).path)
        self.reply(*self.act(self.account.get, urlsplit(self.path).query))

    def do_POST(self):
        fake, key = self.account, self.headers["Idempotency-Key"]
        form = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        fake.posts.append(self.path)
        if key not in fake.answers:
            fake.answers[key] = (self.path, form), self.act(fake.post, form)
        request, answer = fake.answers[key]
        if request != (self.path, form):
            self.reply(*_error(400, "That key was used already.", type="idempotency_error"))
        elif fake.lose and self.path.endswith(fake.lose):
            fake.lose = None
        else:
            self.reply(*answer)

    def act(self, method, form):
        fake = self.account
        fake.versions.add(self.headers["Stripe-Version"])
        customer, kind, *rest = self.ROUTE.fullmatch(urlsplit(self.path).path).groups()
        if fake.canned or kind in fake.forbidden:
            return fake.canned or _error(403, "The key lacks a permission.")
        params = _parse(form) | ({"customer": customer} if customer else {})
        try:
            with fake.lock:
                return 200, json.dumps(method(kind, *rest, params))
        except KeyError as missing:
            return _error(404, f"No such object: {missing}", code="resource_missing")
        except Refusal as refusal:
            return _error(400, str(refusal))

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def _parse(form):
    params = {}
    for name, value in parse_qsl(form, keep_blank_values=True):
        if nested := re.fullmatch(r"(\w+)\[(\w+)]", name):
            params.setdefault(nested[1], {})[nested[2]] = value
        else:
            is_number = name in ("amount", "amount_to_capture", "due_date", "days_until_due")
            params[name] = int(value) if is_number else value
    return params


def _error(status, message, **more):
    return status, json.dumps({"error": {"message": message, **more}})
