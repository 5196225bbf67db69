"""Who may use Settings is in the walk over every route, in tests/security."""

import re

from django.utils import timezone

from sweepconsole.accounts import members
from sweeps import Context
from sweeps.db.encryption import Secret
from sweeps.models import Destination, Event, Workspace
from tests.support.api import endpoint, token
from tests.support.routes import SETTINGS_FORM, connection, settings_addresses


def test_another_workspaces_rows_cannot_be_reached_through_ones_own(sign_in):
    token(), endpoint("https://shop.test/"), sign_in("operator")
    members.invite(Workspace.objects.get(), "A colleague", "viewer", Context(timezone.now()))
    Destination.objects.create(
        workspace=Workspace.objects.get(), name="On call", url=Secret.of("https://")
    )
    connection(Workspace.objects.get(), "Books")
    outsider, before = sign_in("admin", workspace="bolt"), Event.objects.count()
    answers = {
        each.status_code
        for url in settings_addresses(slug="bolt").values()
        if re.search(r"/\d+/", url)
        for each in (outsider.get(url), outsider.post(url, SETTINGS_FORM))
    }
    assert (answers - {405}, Event.objects.count()) == ({404}, before)
