"""Call Stripe's SDK through our own transport, and turn its errors into the engine's outcomes."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any

import stripe

from commerce.services.messages import Priced
from commerce.services.stripe.pacing import Pace
from sweeps import GiveUp, Refused, Unavailable
from sweeps.toolkit.errors import BadAnswer
from sweeps.toolkit.http import Transport

API = "https://api.stripe.com"
VERSION = "2026-12-16.endive"  # Pinned, so that a newer SDK cannot change what a field means.
REF_KEY = "sweepconsole_ref"  # The metadata key that marks an object as created by us.

PAGE, SMALL_PAGE, MOST_PAGES = 100, 10, 200

# Stripe's own minor units. They differ from ISO's for ISK, UGX and MGA, among others.
_UNUSUAL_DECIMALS = {
    0: "BIF CLP DJF GNF JPY KMF KRW MGA PYG RWF VND VUV XAF XOF XPF",
    3: "BHD JOD KWD OMR TND",
}
_DECIMALS = {code: n for n, codes in _UNUSUAL_DECIMALS.items() for code in codes.split()}


def to_stripe(amount: Decimal, currency: str) -> int:
    units = amount.scaleb(_DECIMALS.get(currency.upper(), 2))
    if units != int(units):
        raise Refused(f"Stripe cannot express {amount:f} {currency}: it has too many decimals.")
    return int(units)


def from_stripe(units: int, currency: str) -> Decimal:
    return Decimal(units).scaleb(-_DECIMALS.get(currency.upper(), 2))


def customer_of(account: str) -> str:
    if not account:
        raise Refused("The order has no billing_account, which must name a Stripe customer.")
    return account


class Missing(Refused):
    """Stripe has no object with that id."""


class Forbidden(Unavailable):
    """The API key is valid, but lacks the permission for this request."""


class Data(dict[str, Any]):
    """A Stripe object as a dict. Reading a missing field raises `BadAnswer`."""

    def __missing__(self, name: str) -> Any:
        raise BadAnswer(f"Stripe's {self.get('object', 'answer')} has no {name}.")


def sum_fields(found: Data, amount: str = "amount") -> dict[str, Any]:
    """A Stripe object's id, amount and currency, as the fields of a `Sum`."""
    currency = found["currency"]
    if not (isinstance(found[amount], int) and isinstance(currency, str)):
        raise BadAnswer(f"Stripe gives {found['id']} no amount and currency.")
    return {"id": found["id"], "amount": from_stripe(found[amount], currency), "currency": currency}


def mark(request: Priced) -> dict[str, str]:
    return {REF_KEY: request.ref, "workspace": request.workspace, "order": request.order}


def is_marked(found: Data, request: Priced) -> bool:
    """Whether we created this object. Workspaces can share a customer, and can use the same ref."""
    metadata = found.get("metadata") or {}
    workspace = metadata.get("workspace", request.workspace)
    return (metadata.get(REF_KEY), workspace) == (request.ref, request.workspace)


def find_marked(objects: Iterable[Data], request: Priced) -> Data | None:
    return next((each for each in objects if is_marked(each, request)), None)


class _HttpClient(stripe.HTTPClient):
    name = "sweepconsole"

    def __init__(self, transport: Transport, pace: Pace, key_name: str) -> None:
        super().__init__()
        self.transport, self.pace, self.key_name = transport, pace, key_name

    def request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str] | None,
        post_data: Any = None,
        **_: Any,
    ) -> tuple[str, int, Mapping[str, str]]:
        self.pace.wait()
        reply = self.transport.send(method.upper(), url, headers or {}, post_data)
        if reply.status in (401, 403):
            # Stripe's own message repeats part of the key.
            error = reply.unavailable(f"{self.key_name} is wrong, or lacks a permission")
            raise Forbidden(str(error)) if reply.status == 403 else error
        # The outcome is unknown. Stripe repeats a 500 for the same key, so it needs a lookup.
        if reply.status in (409, 424, 429) or reply.status >= 500:
            raise reply.unavailable()
        return reply.text, reply.status, reply.headers


def connect(api_key: str, url: str, timeout: float, rate: int, account: str, name: str) -> Any:
    """The SDK's `v1` services, with retries turned off because the engine retries."""
    transport = Transport(name or "Stripe", url, timeout)
    http_client = _HttpClient(transport, Pace(rate), "The key" if name else "STRIPE_API_KEY")
    addresses: Any = {"api": url}
    return stripe.StripeClient(
        api_key,
        stripe_account=account or None,
        stripe_version=VERSION,
        base_addresses=addresses,
        http_client=http_client,
        max_network_retries=0,
    ).v1


def call(method: Callable[..., Any], *ids: str, key: str = "", **params: Any) -> Data:
    try:
        found = method(*ids, params=params, options={"idempotency_key": key} if key else {})
    except stripe.IdempotencyError:
        raise GiveUp(
            f"Stripe has seen the key {key} with another request. Check there what that one did."
        ) from None
    except (stripe.CardError, stripe.InvalidRequestError) as error:
        refusal = Missing if error.code == "resource_missing" else Refused
        raise refusal(f"Stripe refused: {error.user_message}") from None
    except stripe.RateLimitError:
        raise Unavailable("Stripe asks for fewer requests.") from None
    except stripe.StripeError as error:
        raise BadAnswer(f"Stripe's answer cannot be read (status {error.http_status}).") from None
    if not isinstance(found, stripe.StripeObject):
        raise BadAnswer("Stripe answered with something that is not an object.")
    return _plain(found.to_dict())  # type: ignore[no-any-return]


def list_page(listing: Callable[..., Any], *ids: str, after: str = "", **params: Any) -> Data:
    """One page of a list, newest first."""
    params |= {"starting_after": after} if after else {}
    try:
        found = call(listing, *ids, limit=PAGE, **params)
    except BadAnswer:
        # A full page of large objects can be more than the transport accepts.
        found = call(listing, *ids, limit=SMALL_PAGE, **params)
    if found.get("has_more") and (not found["data"] or found["data"][-1]["id"] == after):
        raise BadAnswer("Stripe says that a list goes on, but gives no more of it.")
    return found


def list_all(listing: Callable[..., Any], *ids: str, **params: Any) -> Iterator[Data]:
    """Every object of a list, newest first. Pages are fetched only as they are needed."""
    after = ""
    for _ in range(MOST_PAGES):
        found = list_page(listing, *ids, after=after, **params)
        yield from found["data"]
        if not found.get("has_more"):
            return
        after = found["data"][-1]["id"]
    raise GiveUp(f"A list at Stripe has over {MOST_PAGES} pages, which is more than we read.")


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return Data({name: _plain(each) for name, each in value.items()})
    return [_plain(each) for each in value] if isinstance(value, list) else value
