"""The SDK over our own bounded transport, with its errors turned into the engine's outcomes."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import stripe

from commerce.services.messages import BadAnswer
from sweeps import GiveUp, Refused, Unavailable
from sweeps.transport import Transport

API = "https://api.stripe.com"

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


class Data(dict[str, Any]):
    """A Stripe object as plain data, in which a missing field is a bad answer."""

    def __missing__(self, name: str) -> Any:
        raise BadAnswer(f"Stripe's {self.get('object', 'answer')} has no {name}.")


def sum_of(found: Data, amount: str = "amount") -> dict[str, Any]:
    """An object's id, amount and currency, as our own answers have them."""
    currency = found["currency"]
    if not (isinstance(found[amount], int) and isinstance(currency, str)):
        raise BadAnswer(f"Stripe gives {found['id']} no amount and currency.")
    return {"id": found["id"], "amount": from_stripe(found[amount], currency), "currency": currency}


class _Exchange(stripe.HTTPClient):
    name = "sweepconsole"

    def __init__(self, transport: Transport) -> None:
        super().__init__()
        self.transport = transport

    def request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str] | None,
        post_data: Any = None,
        **_: Any,
    ) -> tuple[str, int, Mapping[str, str]]:
        reply = self.transport.send(method.upper(), url, headers or {}, post_data)
        if reply.status in (401, 403):
            # Stripe's own message repeats part of the key.
            raise reply.unavailable("STRIPE_API_KEY is wrong, or lacks a permission")
        # Stripe replays a 500 for the same key, so that outcome has to be looked up too.
        if reply.status in (409, 424, 429) or reply.status >= 500:
            raise reply.unavailable()
        return reply.text, reply.status, reply.headers


def connect(api_key: str, url: str, timeout: float) -> Any:
    """The SDK's services. It makes no retries of its own: the engine does."""
    exchange = _Exchange(Transport("Stripe", url, timeout))
    addresses: Any = {"api": url}
    return stripe.StripeClient(
        api_key, base_addresses=addresses, http_client=exchange, max_network_retries=0
    ).v1


def ask(method: Callable[..., Any], *ids: str, key: str = "", **params: Any) -> Data:
    try:
        found = method(*ids, params=params, options={"idempotency_key": key} if key else {})
    except stripe.IdempotencyError:
        raise GiveUp(
            f"Stripe has seen the key {key} with another request. Check there what that one did."
        ) from None
    except (stripe.CardError, stripe.InvalidRequestError) as error:
        raise Refused(f"Stripe refused: {error.user_message}") from None
    except stripe.RateLimitError:
        raise Unavailable("Stripe asks for fewer requests.") from None
    except stripe.StripeError as error:
        raise BadAnswer(f"Stripe's answer cannot be read (status {error.http_status}).") from None
    if not isinstance(found, stripe.StripeObject):
        raise BadAnswer("Stripe answered with something that is not an object.")
    return _plain(found.to_dict())  # type: ignore[no-any-return]


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return Data({name: _plain(each) for name, each in value.items()})
    return [_plain(each) for each in value] if isinstance(value, list) else value
