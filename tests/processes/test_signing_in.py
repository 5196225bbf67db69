"""Chromium, with its virtual authenticator, against real gunicorn and a real provider."""

import socket
import sys
from subprocess import run
from types import SimpleNamespace

import pyotp
import pytest
from playwright.sync_api import expect

from tests.support import browser
from tests.support.browser import button, link, sees, sign_in, signed_in
from tests.support.factors import next_code
from tests.support.records.tickets import WorkspaceFactory
from tests.support.servers import oidc

pytestmark = pytest.mark.sqlite
DEVICE = {
    "protocol": "ctap2",
    "transport": "internal",
    "hasUserVerification": True,
    "isUserVerified": True,
}


@pytest.fixture
def site(installation, monkeypatch):
    """At localhost, since browsers make no passkey for an IP address."""
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    WorkspaceFactory(slug="acme")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    url = f"http://localhost:{port}"
    with oidc.running() as provider:
        installation.env |= provider.environment(url) | {"SWEEPCONSOLE_URL": url}
        provider.knows("bo-1", preferred_username="bo")
        up = installation.up("--port", port, command="serve")
        yield SimpleNamespace(url=url, password=up.password, output=up.output, provider=provider)


def sign_out(page):
    page.goto("/")
    button(page, "Sign out").click()


@pytest.mark.skipif(not browser.chromium(), reason="Needs Chromium.")
def test_an_admin_requires_a_factor_and_a_colleague_joins_by_sso_and_adds_a_passkey(site):
    with signed_in(site) as page:
        # The provider's page links to a style sheet on the internet.
        page.route(lambda url: not url.startswith("http://localhost:"), lambda route: route.abort())
        link(page, "Account").click(), link(page, "Second factor").click()
        link(page, "Add an app").click()
        app = pyotp.TOTP(page.locator("#key").inner_text())
        page.get_by_label("Authenticator code").fill(app.now())
        button(page, "Add app").click()
        codes = page.locator("#codes").inner_text().split()
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        button(page, "Copy").click(), sees(page, "Copied")
        assert page.evaluate("navigator.clipboard.readText()").split() == codes
        sign_out(page), page.goto("/admin/"), sign_in(page, "admin", site.password)
        page.get_by_label("Code").fill(next_code(app))
        button(page, "Sign in").click()
        sees(page, "Site administration")

        page.goto("/settings/workspaces/acme/members/")
        button(page, "Require it").click()
        page.get_by_label("For whom").fill("Bo")
        button(page, "Create link").click()
        invitation = page.locator("#secret").inner_text()
        sign_out(page), page.goto(invitation)
        assert page.complaints == []

        def at_the_provider():
            page.wait_for_url(f"{site.provider.url}/**")
            page.locator("input[name=sub]").first.fill("bo-1")
            page.keyboard.press("Enter")
            page.wait_for_url(f"{site.url}/**")
            page.complaints.clear()  # Those of the provider's own page.

        button(page, "Join with Acme ID").click(), at_the_provider()
        sees(page, "requires a second factor")
        devices = page.context.new_cdp_session(page)
        devices.send("WebAuthn.enable")
        device = devices.send("WebAuthn.addVirtualAuthenticator", {"options": DEVICE})
        link(page, "Add a passkey").click()
        page.get_by_label("Name").fill("Laptop")
        page.wait_for_load_state()
        page.keyboard.press("Enter")
        codes += page.locator("#codes").inner_text().split()
        page.goto("/accounts/confirm/passkey/?next=/accounts/second-factor/")
        button(page, "Use a passkey").click()
        sees(page, "Laptop")
        assert page.complaints == []

        sign_out(page), button(page, "Continue with Acme ID").click(), at_the_provider()
        expect(page.locator("button.primary")).to_have_text("Use a passkey")
        [key] = devices.send("WebAuthn.getCredentials", device)["credentials"]
        devices.send("WebAuthn.clearCredentials", device)
        button(page, "Use a passkey").click()
        sees(page, "The browser gave no passkey")
        devices.send("WebAuthn.addCredential", device | {"credential": key})
        button(page, "Use a passkey").click()
        link(page, "Account").click(), link(page, "Second factor").click()
        link(page, "Remove Laptop").click(), button(page, "Remove").click()
        expect(page.get_by_role("alert")).to_contain_text("requires a second factor")
        assert page.complaints == []
    assert len(codes) == 20
    assert [each for each in [app.secret, *codes] if each in site.output()] == []


def test_a_command_loads_none_of_the_libraries_that_only_signing_in_needs(installation):
    probe = (
        "import django, sys; django.setup()\n"
        "print(*{'fido2', 'jwt', 'oauthlib', 'qrcode', 'requests'} & set(sys.modules))"
    )
    env = installation.env | {"DJANGO_SETTINGS_MODULE": "sweepconsole.settings"}
    env |= {"OIDC_ISSUER": "https://id.test", "OIDC_CLIENT_ID": "a", "OIDC_CLIENT_SECRET": "b"}
    assert run([sys.executable, "-c", probe], env=env, capture_output=True).stdout == b"\n"
