"""An OpenID Connect provider on loopback, built on Authlib. It checks the client's secret."""

from contextlib import contextmanager

import httpx
from oidc_provider_mock import run_server_in_thread


class Provider:
    def __init__(self, url):
        self.url, self.http = url, httpx.Client(base_url=url, trust_env=False, timeout=60)

    def environment(self, site="http://testserver"):
        """Register the console as a client, as an administrator would."""
        wanted = {"redirect_uris": [f"{site}/accounts/sso/callback/"]}
        client = self.http.post("/oauth2/clients", json=wanted).json()
        return {
            "OIDC_ISSUER": self.url,
            "OIDC_CLIENT_ID": client["client_id"],
            "OIDC_CLIENT_SECRET": client["client_secret"],
            "OIDC_NAME": "Acme ID",
        }

    def knows(self, subject, **claims):
        self.http.put(f"/users/{subject}", json=claims).raise_for_status()

    def answer(self, leaving, **form):
        """Fill in the provider's page, and return where it sends the browser back to."""
        url = leaving["Refresh"].removeprefix("0; url=")
        assert url.startswith(self.url)
        return self.http.post(url, data=form).headers["Location"]


@contextmanager
def running():
    with run_server_in_thread(require_client_registration=True) as server:
        provider = Provider(f"http://localhost:{server.server_port}")
        with provider.http:
            yield provider
