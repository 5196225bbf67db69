"""Turn the outside services' environment variables into settings, or say which one is wrong."""

import math
import os
import re
from contextlib import suppress
from importlib.util import find_spec
from ipaddress import ip_network
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from sweeps.text.secrets import in_url

NAMES = ("ACCOUNTING", "FULFILLMENT", "SUPPLIER")
# Of the variables that name a real outside service, which the demo must not inherit.
PREFIXES = (
    *(f"{name}_" for name in NAMES),
    "STRIPE_",
    "EMAIL_URL",
    "ALERT_URLS",
    "HEARTBEAT_URL",
    "WEBHOOK_",
    "OIDC_",
)

LONGEST_TIMEOUT = 120


def services() -> dict[str, dict[str, Any]]:
    found = {}
    for name in NAMES:
        variables = [f"{name}_URL", f"{name}_CLASS"]
        if name == "ACCOUNTING":
            variables.append("STRIPE_API_KEY")
        match [variable for variable in variables if os.environ.get(variable)]:
            case [first, second, *_]:
                raise ImproperlyConfigured(f"Set either {first} or {second}, not both.")
            case ["STRIPE_API_KEY"]:
                found["accounting"] = _stripe()
            case [variable] if variable.endswith("_CLASS"):
                found[name.lower()] = {"class": os.environ[variable]}
            case [variable]:
                found[name.lower()] = {
                    "class": f"commerce.services.http.Http{name.title()}",
                    "url": address(variable),
                    "token": credential(f"{name}_TOKEN"),
                    "timeout": timeout(),
                }
    return found


def stripe_webhook_secret() -> str:
    secret = credential("STRIPE_WEBHOOK_SECRET")
    if secret and not os.environ.get("STRIPE_API_KEY"):
        raise ImproperlyConfigured("STRIPE_WEBHOOK_SECRET needs STRIPE_API_KEY as well.")
    return secret


def webhook_networks() -> list[str]:
    listed = os.environ.get("WEBHOOK_ALLOWED_NETWORKS", "").replace(",", " ").split()
    try:
        return [str(ip_network(each)) for each in listed]
    except ValueError as error:
        raise ImproperlyConfigured(
            f"WEBHOOK_ALLOWED_NETWORKS must look like 10.1.0.0/16,127.0.0.1, but {error}."
        ) from None


def secrets() -> list[str]:
    found = [credential(each) for each in ("STRIPE_API_KEY", "STRIPE_WEBHOOK_SECRET")]
    found += [credential(f"{name}_TOKEN") for name in NAMES]
    for name in (*NAMES, "STRIPE_API", "DATABASE_OWNER"):
        found += in_url(os.environ.get(f"{name}_URL", ""))
    return list(filter(None, found))


def _stripe() -> dict[str, Any]:
    if find_spec("stripe") is None:
        raise ImproperlyConfigured(
            "STRIPE_API_KEY needs the `stripe` extra: pip install '.[stripe]'"
        )
    return {
        "class": "commerce.services.stripe.accounting.StripeAccounting",
        "api_key": credential("STRIPE_API_KEY"),
        "timeout": timeout(),
        **stripe_options(),
    }


def stripe_options() -> dict[str, Any]:
    """They apply to the workspaces' own Stripe accounts too."""
    return {
        **({"url": address("STRIPE_API_URL")} if os.environ.get("STRIPE_API_URL") else {}),
        **({"rate": _stripe_rate()} if os.environ.get("STRIPE_RATE") else {}),
    }


def _stripe_rate() -> int:
    text = os.environ["STRIPE_RATE"].strip()
    if not re.fullmatch(r"[1-9][0-9]{0,5}", text):
        raise ImproperlyConfigured(
            f"STRIPE_RATE must be a whole number of requests a second, not {text!r}."
        )
    return int(text)


def address(variable: str) -> str:
    url = os.environ[variable].strip()
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and _plain(url):
            return url
    # The message omits the value, which may contain a credential.
    raise ImproperlyConfigured(f"{variable} must be an address like https://example.com/path.")


def credential(variable: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not _plain(value):
        raise ImproperlyConfigured(f"{variable} must be ASCII, with no spaces or line breaks.")
    return value


def _plain(text: str) -> bool:
    return bool(re.fullmatch(r"[!-~]*", text))


def timeout() -> float:
    text, seconds = os.environ.get("SERVICE_TIMEOUT") or "10", math.nan
    with suppress(ValueError):
        seconds = float(text)
    if not 0 < seconds <= LONGEST_TIMEOUT:
        raise ImproperlyConfigured(
            f"SERVICE_TIMEOUT must be a number of seconds up to {LONGEST_TIMEOUT}, not {text!r}."
        )
    return seconds
