import pytest
from django.test import Client
from django.urls import URLResolver, reverse
from django.utils import timezone

from sweepconsole.setup import members
from sweepconsole.setup.urls import urlpatterns
from sweeps import Context
from sweeps.models import Endpoint, Event, Invitation, Membership, Token, Workspace
from tests.support.api import endpoint, token
from tests.support.product import ApplicationClient

FORM = {"name": "x", "slug": "x", "time_zone": "UTC", "role": "admin", "access": "write"}


def routes(patterns, arguments=()):
    for each in patterns:
        names = (*arguments, *each.pattern.converters)
        yield from (
            routes(each.url_patterns, names)
            if isinstance(each, URLResolver)
            else [(each.name, names)]
        )


ROUTES = {name: arguments for name, arguments in routes(urlpatterns) if name != "join"}


@pytest.fixture
def addresses(sign_in):
    """Every route, aimed at something of acme's."""
    token(), endpoint("https://shop.test/"), sign_in("operator")
    members.invite(Workspace.objects.get(), "A colleague", "viewer", Context(timezone.now()))
    models = {
        "revoke": Token,
        "withdraw": Invitation,
        "set_role": Membership,
        "remove_member": Membership,
    }

    def address(name, slug):
        known = {
            "slug": slug,
            "name": "email",
            "pk": models.get(name, Endpoint).objects.earliest("pk").pk,
        }
        return reverse(f"setup:{name}", kwargs={each: known[each] for each in ROUTES[name]})

    return lambda *needing, slug="acme": [
        address(name, slug) for name in ROUTES if set(needing) <= set(ROUTES[name])
    ]


def answers(client, urls):
    before = Event.objects.count()
    found = {each.status_code for url in urls for each in (client.get(url), client.post(url, FORM))}
    assert Event.objects.count() == before
    return found - {405}


def test_only_a_workspaces_administrators_reach_its_settings(addresses, sign_in):
    assert answers(ApplicationClient(), addresses()) == {302}
    for role in ("viewer", "operator", "nobody"):
        assert answers(sign_in(role), addresses()) == {403}
    outsider = sign_in("admin", workspace="bolt")
    assert (
        answers(outsider, addresses("slug"))
        == answers(sign_in("staff"), addresses("slug"))
        == {404}
    )
    assert answers(outsider, addresses("pk", slug="bolt")) == {404}
    assert "acme" not in outsider.get("/settings/").text


def test_an_administrator_neither_creates_workspaces_nor_tests_services(addresses, sign_in):
    client = sign_in("admin")
    assert {client.post(url, FORM).status_code for url in ("/settings/", *addresses("name"))} == {
        403
    }
    assert {client.get(url).status_code for url in addresses("slug")} == {200, 302, 405}


def test_every_change_needs_a_csrf_token(addresses, sign_in):
    client = Client(enforce_csrf_checks=True)
    client.force_login(sign_in().user)
    assert {client.post(url, FORM).status_code for url in addresses()} == {403}
