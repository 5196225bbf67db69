"""Turn the OIDC_ environment variables into allauth's provider, or say which one is wrong."""

import os
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from sweepconsole import service_settings

REQUIRED = ("OIDC_ISSUER", "OIDC_CLIENT_ID", "OIDC_CLIENT_SECRET")
DISCOVERY = "/.well-known/openid-configuration"
LONGEST_ISSUER = 200  # It is stored with each connected account.


def providers() -> dict[str, Any]:
    name = os.environ.get("OIDC_NAME", "").strip() or "single sign-on"
    missing = [variable for variable in REQUIRED if not service_settings.credential(variable)]
    if len(missing) == len(REQUIRED):
        return {}
    if missing:
        raise ImproperlyConfigured(f"Single sign-on also needs {' and '.join(missing)}.")
    issuer = _issuer()
    app = {
        # A subject is unique only at its issuer, so a new issuer must not inherit any account.
        "provider_id": issuer,
        "name": name,
        "client_id": service_settings.credential("OIDC_CLIENT_ID"),
        "secret": service_settings.credential("OIDC_CLIENT_SECRET"),
        "settings": {
            "server_url": issuer + DISCOVERY,
            "oauth_pkce_enabled": True,
            "token_auth_method": "client_secret_basic",  # The standard's default.
        },
    }
    return {"openid_connect": {"APP": app}}


def _issuer() -> str:
    issuer = service_settings.address("OIDC_ISSUER").removesuffix(DISCOVERY).rstrip("/")
    url = urlsplit(issuer)
    # TLS is what proves that an identity comes from the provider.
    if url.scheme != "https" and url.hostname not in ("localhost", "127.0.0.1", "::1"):
        raise ImproperlyConfigured("OIDC_ISSUER must be an https address.")
    if url.query or url.fragment or url.username or len(issuer) > LONGEST_ISSUER:
        raise ImproperlyConfigured(
            "OIDC_ISSUER must look like https://id.example.com/path, with no user or query, "
            f"and have at most {LONGEST_ISSUER} characters."
        )
    return issuer
