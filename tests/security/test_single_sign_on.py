"""OpenID Connect, against a provider on loopback."""

import re
import socket
from unittest.mock import patch
from wsgiref.simple_server import make_server

import pytest
from allauth.socialaccount.models import SocialAccount
from django.contrib.auth.models import User
from django.core.exceptions import ImproperlyConfigured

from sweepconsole import sso_settings
from sweeps.models import Invitation, Membership, Workspace
from tests.support.factors import (
    FACTORS,
    PASSWORD,
    PROVE,
    add_app,
    is_in,
    next_code,
    person,
    stored,
    with_password,
)
from tests.support.forms import opened
from tests.support.product import ApplicationClient, in_thread, told
from tests.support.servers import oidc

START, CONNECTION = "/accounts/sso/start/", "/accounts/sso/"


@pytest.fixture(scope="module")
def server():
    with patch.dict("os.environ", AUTHLIB_INSECURE_TRANSPORT="1"), oidc.running() as provider:
        yield provider


@pytest.fixture
def use(settings, monkeypatch):
    def export(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        settings.SOCIALACCOUNT_PROVIDERS = sso_settings.providers()

    return export


@pytest.fixture
def provider(server, use):
    server.settings = server.environment()
    use(**server.settings)
    return server


def through(provider, subject, client=None, path=START, **form):
    client = client or ApplicationClient()
    back = provider.answer(client.post(path, form), sub=subject)
    client.page = client.get(back, follow=True)
    return client


def invitation(admin):
    page = admin.post("/settings/workspaces/acme/members/", {"name": "Bo", "role": "viewer"}).text
    return re.search(r"/accounts/join/[\w-]+/", page)[0]


def join(provider, subject, link, meanwhile=lambda: None):
    client = ApplicationClient()
    form = opened(client, link, "invitation")
    back = provider.answer(form.save(), sub=subject)
    meanwhile()
    client.page = client.get(back, follow=True)
    return client


@pytest.mark.sqlite
@pytest.mark.parametrize("verified", [True, False])
def test_an_address_opens_no_account_and_a_stranger_gets_none(provider, verified):
    person(is_superuser=True)
    provider.knows("x", email="ada@example.com", email_verified=verified, preferred_username="ada")
    client = through(provider, "x")
    assert ("No account here is connected" in client.page.text, is_in(client)) == (True, False)
    assert (User.objects.count(), SocialAccount.objects.count()) == (1, 0)
    assert client.get("/accounts/signup/").status_code == 404


def test_a_person_connects_their_account_signs_in_and_disconnects(provider, travel):
    user, ada = person(role=None), with_password()
    provider.knows("a1", email="other@example.com", email_verified=True, groups=["admin"])
    assert "Connected." in through(provider, "a1", ada, CONNECTION).page.text
    client = through(provider, "a1", next="https://elsewhere.test/")
    assert client.page.redirect_chain == [("/", 302)]
    assert "You are signed in as ada. Ask an administrator for a role" in client.page.text
    assert (User.objects.get().email, Membership.objects.count()) == (user.email, 0)

    person("bo")
    assert "another account" in through(provider, "a1", with_password("bo"), CONNECTION).page.text
    travel(minutes=6)
    for form in ({}, {"disconnect": ""}):
        assert ada.post(CONNECTION, form).url.startswith("/accounts/confirm/")
    ada.post("/accounts/confirm/", {"password": PASSWORD, "next": CONNECTION})
    assert not is_in(through(provider, "a1"))


def test_it_is_no_way_around_a_second_factor_and_leaves_no_token(provider, caplog):
    person()
    ada = through(provider, "a2", with_password(), CONNECTION)
    app = add_app(ada)
    client = through(provider, "a2", next="/audit/")
    assert (client.page.redirect_chain, is_in(client)) == ([(PROVE, 302)], False)
    assert not re.search("'token'|id_token", str(dict(client.session)))
    assert client.post(PROVE, {"code": next_code(app)}).url == "/audit/"
    assert is_in(client)
    assert provider.settings["OIDC_CLIENT_SECRET"] not in stored() + caplog.text


@pytest.mark.parametrize(
    ("claims", "username", "email"),
    [
        ({"email": "bo@example.com", "email_verified": True}, "bo", "bo@example.com"),
        pytest.param({"email": "ada@example.com"}, r"ada\d+", "", marks=pytest.mark.sqlite),
        pytest.param({"preferred_username": "System"}, "user", "", marks=pytest.mark.sqlite),
        pytest.param({"name": "雲 <b>"}, "user", "", marks=pytest.mark.sqlite),
    ],
)
def test_an_invited_person_joins_with_only_the_invited_role(provider, claims, username, email):
    person()
    link = invitation(with_password())
    provider.knows("new", **claims)
    assert "You have joined acme" in join(provider, "new", link).page.text
    user = Membership.objects.get(role="viewer").user
    assert re.fullmatch(username, user.username)
    assert (user.email, user.is_staff, user.has_usable_password()) == (email, False, False)
    assert ApplicationClient().get(link).status_code == 404
    assert through(provider, "new").page.wsgi_request.user == user


@pytest.mark.sqlite
def test_a_link_that_ends_meanwhile_makes_no_account_and_a_known_person_keeps_theirs(provider):
    person(), person("bo", workspace="bolt")
    ada = with_password()
    late = join(provider, "late", invitation(ada), Invitation.objects.all().delete)
    assert ("was withdrawn" in late.page.text, User.objects.count()) == (True, 2)
    through(provider, "b1", with_password("bo"), CONNECTION)
    assert "Join as bo" in join(provider, "b1", invitation(ada)).page.text


@pytest.mark.sqlite
def test_a_person_without_a_password_can_add_a_required_factor(provider, travel):
    person()
    link = invitation(with_password())
    Workspace.objects.update(requires_second_factor=True)
    client = join(provider, "cy", link)
    assert client.page.redirect_chain[-1] == (FACTORS, 302)
    assert "has no password" in client.get("/accounts/password/").text
    assert "could not sign in again" in told(client, CONNECTION, {"disconnect": ""})
    client.post("/accounts/email/", {"email": "cy@example.com"})
    assert SocialAccount.objects.get().user.email == "cy@example.com"
    travel(minutes=6)
    assert client.post("/accounts/email/", {"email": ""}).url.startswith("/accounts/login/?next=")
    again = client.get(f"{FACTORS}app/add/", follow=True)
    assert re.search("(?s)confirm that it is you.*Continue with Acme ID", again.text)
    through(provider, "cy", client, next=again.context["next"])
    assert "Scan this" in client.page.text
    add_app(client)
    assert client.get("/").status_code == 200


@pytest.mark.sqlite
def test_deactivating_disconnecting_or_another_issuer_shuts_an_identity_out(provider, use, sign_in):
    user = person()
    through(provider, "a3", with_password(), CONNECTION)
    User.objects.update(is_active=False)
    assert "deactivated" in through(provider, "a3").page.text
    User.objects.update(is_active=True)
    with oidc.running() as other:
        use(**other.environment())
        assert "No account here" in through(other, "a3").page.text
    use(**provider.settings)
    assert is_in(through(provider, "a3"))
    told(sign_in(), "/admin/auth/user/", {"action": "disconnect_sso", "_selected_action": user.pk})
    assert not is_in(through(provider, "a3"))


@pytest.mark.sqlite
def test_a_failure_is_explained_and_logged_and_passwords_still_work(provider, use, caplog):
    person()
    through(provider, "a4", with_password(), CONNECTION)
    client, other = ApplicationClient(), ApplicationClient()
    leaving = client.post(START)
    assert "code_challenge_method=S256" in leaving["Refresh"]
    state = re.search(r"state=\w+", leaving["Refresh"])[0]  # This provider's refusal omits it.
    refused = provider.answer(leaving, action="deny")
    state += "&error_description=Not+assigned"
    assert "was cancelled" in client.get(f"{refused}&{state}", follow=True).text
    assert "access_denied Not assigned" in caplog.text
    back = provider.answer(client.post(START), sub="a4")
    assert ("did not work" in other.get(back, follow=True).text, is_in(other)) == (True, False)

    use(OIDC_CLIENT_SECRET="a-mistyped-secret")
    assert "did not work" in through(provider, "a4").page.text
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        use(OIDC_ISSUER=f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert "did not work" in client.post(START, follow=True).text
    reasons = re.findall("another browser|invalid_client|Connection refused", caplog.text)
    assert set(reasons) == {"another browser", "invalid_client", "Connection refused"}
    assert ("mistyped" in caplog.text, is_in(with_password())) == (False, True)


@pytest.mark.sqlite
@pytest.mark.parametrize("body", [b"<html>Welcome</html>", b"[]"])
def test_an_issuer_that_is_some_other_site_is_named_in_the_log(use, caplog, body):
    def site(environ, start_response):
        start_response("200 OK", [])
        return [body]

    with make_server("127.0.0.1", 0, site) as other:
        issuer = f"http://127.0.0.1:{other.server_port}"
        use(OIDC_ISSUER=issuer, OIDC_CLIENT_ID="console", OIDC_CLIENT_SECRET="a-secret")
        answered = in_thread(other.handle_request)
        assert "did not work" in ApplicationClient().post(START, follow=True).text
        answered()
    assert re.search(f"came from {issuer}/.well-known.* Check OIDC_ISSUER", caplog.text)


@pytest.mark.sqlite
def test_without_settings_it_is_absent_and_wrong_ones_are_named(use):
    client = ApplicationClient()
    assert "Continue with" not in client.get("/accounts/login/").text
    assert client.post(START).status_code == 404
    with pytest.raises(ImproperlyConfigured, match="needs OIDC_ISSUER and OIDC_CLIENT_SECRET"):
        use(OIDC_CLIENT_ID="console")
    for issuer in ("id.test", "http://id.test", "https://id.test/?a=b", "https://u:p@id.test"):
        with pytest.raises(ImproperlyConfigured, match="OIDC_ISSUER must"):
            use(OIDC_ISSUER=issuer, OIDC_CLIENT_SECRET="secret")
    for ending in ("", "/", "/.well-known/openid-configuration"):
        use(OIDC_ISSUER=f"https://id.test/realm{ending}")
        app = sso_settings.providers()["openid_connect"]["APP"]
        assert app["provider_id"] == "https://id.test/realm"
