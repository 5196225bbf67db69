"""Send an HTTP repair's request, signed and with its idempotency key."""

from functools import cache

from django.utils import timezone
from standardwebhooks import Webhook as Signer

from sweepconsole.sources import names
from sweepconsole.sources.foreign.errors import NotConnected
from sweepconsole.sources.foreign.tables import Row
from sweepconsole.sources.rules.requests import HttpRepair
from sweepconsole.sources.rules.schema import Rule
from sweeps import Call
from sweeps.http.transport import Reply, Transport, Unreachable


def send(rule: Rule, http: HttpRepair, call: Call, row: Row) -> Reply:
    source = rule.source
    address, body = http.address(row.values), http.content(rule.full_name, row.values)
    headers = {"Content-Type": "application/json", **http.headers, "Idempotency-Key": call.key}
    if secret := http.secret:
        signer, now = (
            Signer(secret if secret.startswith("whsec_") else secret.encode()),
            timezone.now(),
        )
        headers |= {"webhook-id": call.key, "webhook-timestamp": str(int(now.timestamp()))}
        headers["webhook-signature"] = signer.sign(call.key, now, body)
    transport = _transport(names.of_api(source.name), http.url, source.timeout.total_seconds())
    try:
        return transport.send(http.method, address, headers, body, success_has_body=False)
    except Unreachable as error:
        raise NotConnected(str(error)) from None


@cache
def _transport(name: str, url: str, timeout: float) -> Transport:
    """Only a worker sends, so no connection is inherited through a fork."""
    return Transport(name, url, timeout)
